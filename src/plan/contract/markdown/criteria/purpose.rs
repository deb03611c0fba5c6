//! Whether the commands under a heading or an introduction are criteria, or there for something else.

use crate::plan::lint::command;
use crate::plan::lint::phrase::Phrase;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Checks,
    /// "Do not run:".
    RuledOut,
    /// "Rollback", "To deploy afterwards:".
    Other,
    /// "Cleanup", "Release notes": another purpose, or what the criteria are about.
    Topic,
    /// "Backend", in a section whose criteria all stand under titles.
    Part,
    /// A title or a rule that follows the criteria, and does not say.
    Unknown,
}

impl Purpose {
    /// Nothing if `title` does not say.
    pub fn of(title: &str) -> Option<Self> {
        static OTHER: Phrase = Phrase::new(&[
            r"^[^a-z]*((how|to|for|if|in|order|you|need|needed|then|later|optional(ly)?|manual(ly)?)\W+)*",
            r"(roll\w* ?(back|out)|revert|undo|deploy|releas|publish|ship|clean ?up|tear ?down|reproduc|usage|troubleshoot",
            r"|(something|anything|it|this) (goes wrong|breaks|fails)|on failure|debug|afterwards|(after|post|once)\W+(it is |the )?(merg|land|deploy|releas)|follow.up|next steps|回滚|部署|发布)",
        ]);
        static TOPIC: Phrase =
            Phrase::new(&[r"^[^a-z]*(deploy|releas|publish|ship|clean ?up|usage|debug|部署|发布)"]);
        if command::rules_out_what_follows(title) {
            Some(Self::RuledOut)
        } else if OTHER.is_in(title) && names_checks(title) {
            Some(Self::Unknown)
        } else if OTHER.is_in(title) {
            Some(if TOPIC.is_in(title) {
                Self::Topic
            } else {
                Self::Other
            })
        } else {
            (names_checks(title) || title.to_lowercase().contains("manual")).then_some(Self::Checks)
        }
    }
}

pub fn names_checks(title: &str) -> bool {
    static CHECKS: Phrase = Phrase::new(&[
        r"\b(test|check|verif|validat|lint|build|compil|criteri|acceptance|automat|command|regression|functional|quality",
        r"|pass|succeed|works|must|should|done|gate|ci\b)|测试|检查|验证|验收|命令",
    ]);
    CHECKS.is_in(title)
}

/// Whether a command, with its words, shows by itself that it judges the work.
pub fn looks_like_a_check(text: &str) -> bool {
    static CHECK: Phrase = Phrase::new(&[
        r"test|checks?\b|lint|verify|validate|spec\b|smoke|bench|e2e|grep|! ",
        r"|\b(build|tsc|rg|diff|cmp|curl|vet|clippy|fmt|mypy|ruff|jest|pass(es)?|succeeds?|exits?|prints|returns)\b",
    ]);
    CHECK.is_in(text)
}

/// Whether each line is a command that prints nothing, and so has no use but as a check.
pub fn only_asserts(text: &str) -> bool {
    static ASSERTS: Phrase =
        Phrase::new(&[r"^\s*(#|$)|^([^`]*`)?\s*(! |test |\[ |(git )?(grep|rg) -\w*q)"]);
    text.lines()
        .all(|line| line.is_empty() || ASSERTS.is_in(line) && !line.contains(['&', ';', '|']))
}

/// Whether a command changes something that a check has no business with.
pub fn looks_like_a_deed(text: &str) -> bool {
    static DEED: Phrase = Phrase::new(&[
        r"[\s/](publish|deploy|release|rollback|push|reset|revert|restore|checkout|apply|rmi)([\s`.]|$)",
    ]);
    DEED.is_in(text)
}
