//! Results as JUnit XML, which every CI system can show.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::model::text::printable;

#[derive(Clone, Debug)]
pub struct Case {
    pub name: String,
    pub class: String,
    pub seconds: f64,
    pub result: CaseResult,
}

#[derive(Clone, Debug)]
pub enum CaseResult {
    Passed,
    Failed { message: String, details: String },
    Skipped(String),
}

pub fn junit(suite: &str, cases: impl IntoIterator<Item = Case>) -> String {
    let mut tests = TestSuite::new(xml_text(suite));
    tests.add_test_cases(cases.into_iter().map(test_case));
    let mut report = Report::new("fanout");
    report.add_test_suite(tests);
    // Writing to memory cannot fail.
    report.to_string().unwrap_or_default()
}

fn test_case(case: Case) -> TestCase {
    let status = match case.result {
        CaseResult::Passed => TestCaseStatus::success(),
        CaseResult::Failed { message, details } => {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status
                .set_message(xml_text(&message))
                .set_description(xml_text(&details));
            status
        }
        CaseResult::Skipped(why) => {
            let mut status = TestCaseStatus::skipped();
            status.set_message(xml_text(&why));
            status
        }
    };
    let mut test = TestCase::new(xml_text(&case.name), status);
    test.set_classname(xml_text(&case.class));
    test.set_time(Duration::try_from_secs_f64(case.seconds).unwrap_or_default());
    test
}

/// XML has no way to write these two characters, and the library drops tabs.
fn xml_text(text: &str) -> String {
    printable(text)
        .replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
        .replace('\t', "    ")
}
