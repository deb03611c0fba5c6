//! `fanout pr --fix`: turns failed CI jobs and review comments into requests to redo the units that they concern.

use std::collections::{BTreeMap, HashMap};

use super::forge::{Comment, FailedJob, Forge, Pull};
use super::records::Records;
use super::site::Site;
use super::{Options, Say};
use crate::model::text::{excerpt, one_line, printable, some_of};
use crate::model::{Feedback, Note, Progress, RepoPath, Slice, UnitId};
use crate::sandbox::Host;
use crate::schedule::{Request, UnitIx};
use crate::state::{Loaded, Located, Result};

const MOST_BYTES_OF_A_LOG: usize = 12_000;
const MOST_BYTES_OF_A_COMMENT: usize = 4_000;
/// The most workers that are paid for one job, or for one comment that is on no file.
const MOST_UNITS: usize = 5;

/// What was said on a pull request.
struct Remark {
    id: String,
    /// Who or what said it, and where.
    heading: String,
    path: Option<RepoPath>,
    text: String,
}

/// One open pull request, with the units that it has and the files that each changed, in the order in which they landed.
struct Review<'a> {
    loaded: &'a Loaded,
    pull: &'a Pull,
    units: Vec<(UnitIx, Vec<RepoPath>)>,
    say: Say,
}

/// A request for each unit with feedback that is new, or that an interrupted run has not finished with.
pub fn gather_feedback(
    located: Located,
    options: Options,
    say: Say,
) -> Result<Vec<(UnitId, Request)>> {
    super::with_the_lock(located, move |loaded, cancel| {
        let mut site = Site::connect(loaded, &options, cancel, say)?;
        let records = Records::load(loaded, &mut site)?;
        let mut by_unit = BTreeMap::<UnitIx, Vec<Feedback>>::new();
        for slice in &records.publication.slices {
            if let (Some(pull), Some(forge)) = (records.open.get(&slice.name), &mut site.forge) {
                let review = Review::new(loaded, slice, pull, say)?;
                by_unit.extend(review.new_feedback(&mut **forge, options.settings.fix_rounds)?);
            }
        }
        let id = |unit: UnitIx| loaded.plan.units[unit].id.clone();
        Ok(by_unit
            .into_iter()
            .map(|(unit, feedback)| (id(unit), Request::Fix { feedback }))
            .collect())
    })
}

impl<'a> Review<'a> {
    fn new(loaded: &'a Loaded, slice: &Slice, pull: &'a Pull, say: Say) -> Result<Self> {
        let Loaded {
            repo,
            plan,
            progress,
            ..
        } = loaded;
        let mut units = indexmap::IndexMap::<UnitIx, Vec<RepoPath>>::new();
        for source in slice
            .sources
            .iter()
            .filter(|source| repo.has_commit(source))
        {
            let commit = repo.logged(source)?;
            let id = crate::target::trailers::unit_of(&plan.settings.name, &commit.message);
            let unit = id
                .and_then(|id| plan.find(id.as_str()))
                .filter(|&unit| progress[unit].was_done());
            if let (Some(unit), Some(parent)) = (unit, commit.parents.first()) {
                let files = repo
                    .changes(parent, source)?
                    .into_iter()
                    .map(|file| file.path);
                units.entry(unit).or_default().extend(files);
            }
        }
        let units = units.into_iter().collect();
        Ok(Self {
            loaded,
            pull,
            units,
            say,
        })
    }

    fn new_feedback(
        &self,
        forge: &mut dyn Forge,
        most_rounds: u32,
    ) -> Result<BTreeMap<UnitIx, Vec<Feedback>>> {
        let link = &self.pull.link;
        let progress = |unit: UnitIx| &self.loaded.progress[unit];
        let given = |unit: UnitIx| feedback_in(progress(unit)).filter(|it| it.pull == link.number);
        let units = || self.units.iter().map(|(unit, _)| *unit);
        let unfinished =
            units().filter(|&unit| progress(unit).state.is_open() && given(unit).next().is_some());
        let mut by_unit: BTreeMap<_, _> = unfinished.map(|unit| (unit, Vec::new())).collect();

        let mut remarks = self.remarks(forge)?;
        remarks.retain(|remark| !units().flat_map(given).any(|it| it.id == remark.id));
        let round = 1 + units()
            .flat_map(given)
            .map(|it| it.round)
            .max()
            .unwrap_or(0);
        if round > most_rounds && !remarks.is_empty() {
            (self.say)(&format!(
                "{} has had its {most_rounds} rounds of fixes; fix it by hand, or raise `fix_rounds`",
                link.url
            ));
            return Ok(by_unit);
        }
        let secrets = Host::current().secrets();
        for remark in remarks {
            let concerned = self.concerned(&remark);
            let ids = some_of(
                concerned
                    .iter()
                    .map(|&unit| &self.loaded.plan.units[unit].id),
                3,
            );
            (self.say)(&match concerned.is_empty() {
                true => format!(
                    "{}: {} is about no unit that fanout can name; use `fanout rerun UNIT -m TEXT`",
                    link.url, remark.heading
                ),
                false => format!("{}: {} goes to {ids}", link.url, remark.heading),
            });
            let text = format!("From {}:\n\n{}", remark.heading, remark.text);
            let feedback = Feedback {
                pull: link.number,
                round,
                id: remark.id,
                text: String::from_utf8_lossy(&secrets.mask(text.as_bytes())).into_owned(),
            };
            for unit in concerned {
                by_unit.entry(unit).or_default().push(feedback.clone());
            }
        }
        Ok(by_unit)
    }

    fn remarks(&self, forge: &mut dyn Forge) -> Result<Vec<Remark>> {
        let mut remarks = Vec::new();
        for FailedJob { name, log } in forge.failed_jobs(self.pull)? {
            remarks.push(Remark {
                id: format!("job {name} at {}", self.pull.head),
                heading: format!("the failed CI job {}", one_line(&name, 100)),
                path: None,
                text: excerpt(&printable(&log), MOST_BYTES_OF_A_LOG),
            });
        }
        let mut can_write = HashMap::new();
        let comments = forge.open_comments(self.pull)?;
        for Comment {
            id,
            author,
            path,
            line,
            text,
        } in comments.into_iter().filter(|it| !it.text.trim().is_empty())
        {
            let name = one_line(&author.name, 100);
            if !can_write.contains_key(&name) {
                let is_a_writer = forge.can_write(&author)?;
                can_write.insert(name.clone(), is_a_writer);
                if !is_a_writer {
                    let url = &self.pull.link.url;
                    (self.say)(&format!(
                        "{url}: ignoring {name}, whom the forge does not show to have write access"
                    ));
                }
            }
            let place = match (&path, line) {
                (Some(path), Some(line)) => format!(" on {path}, line {line}"),
                (Some(path), None) => format!(" on {path}"),
                (None, _) => String::new(),
            };
            remarks.extend(can_write[&name].then(|| Remark {
                id,
                heading: format!("a comment by {name}{place}"),
                path,
                text: excerpt(&printable(&text), MOST_BYTES_OF_A_COMMENT),
            }));
        }
        Ok(remarks)
    }

    /// For a comment on a file, the unit that is about that file, or else the last to change it. For other remarks,
    /// the units whose files they name last, or else all of a small slice.
    fn concerned(&self, remark: &Remark) -> Vec<UnitIx> {
        if let Some(path) = &remark.path {
            return Vec::from_iter(self.unit_of(path));
        }
        let paths = self.units.iter().flat_map(|(_, paths)| paths);
        let named =
            paths.filter_map(|path| Some((last_mention(&remark.text, &path.to_string())?, path)));
        let named: BTreeMap<_, _> = named.collect();
        let units: indexmap::IndexSet<_> = named
            .values()
            .rev()
            .filter_map(|path| self.unit_of(path))
            .collect();
        if units.is_empty() && self.units.len() <= MOST_UNITS {
            return self.units.iter().map(|(unit, _)| *unit).collect();
        }
        units.into_iter().take(MOST_UNITS).collect()
    }

    fn unit_of(&self, path: &RepoPath) -> Option<UnitIx> {
        let changed_it = self.units.iter().filter(|(_, paths)| paths.contains(path));
        let is_its_output = |unit: &UnitIx| {
            self.loaded.plan.units[*unit]
                .named_outputs()
                .any(|it| it == path)
        };
        changed_it.map(|(unit, _)| *unit).max_by_key(is_its_output)
    }
}

fn feedback_in(progress: &Progress) -> impl Iterator<Item = &Feedback> {
    progress.notes.iter().filter_map(|note| match note {
        Note::Feedback(feedback) => Some(feedback),
        _ => None,
    })
}

/// Where `text` last has `path`, other than as part of a longer name.
fn last_mention(text: &str, path: &str) -> Option<usize> {
    let is_of_a_name = |c: char| c.is_alphanumeric() || "_-".contains(c);
    let mut found = text.rmatch_indices(path).map(|(at, _)| at);
    found.find(|&at| {
        !text[..at].ends_with(is_of_a_name) && !text[at + path.len()..].starts_with(is_of_a_name)
    })
}
