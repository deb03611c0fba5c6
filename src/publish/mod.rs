//! `fanout pr`: cuts the target into slices, proves each, and keeps a branch and a pull request for each.
//!
//! Each run works out afresh what should exist, and changes what differs:
//!
//! 1. [`records`] learns from the forge and from the base which slices have merged.
//! 2. [`backlog`] replays the rest of the target onto the base.
//! 3. [`group`] and [`cut`] divide it into slices.
//! 4. [`arrange`] and [`stack`] build each on what it needs, until each passes the gate.
//! 5. [`branch`] makes the commits, and [`deliver`] moves the branches and writes to the forge.

mod arrange;
mod backlog;
mod branch;
mod cut;
mod deliver;
mod describe;
mod fix;
mod forge;
mod group;
mod owners;
mod prove;
mod records;
mod site;
mod stack;

use std::collections::HashSet;

pub use fix::gather_feedback;

use crate::journal::RunLock;
use crate::model::{Cancel, CommitId, Slice, SliceName, SliceState};
use crate::plan::PrSettings;
use crate::state::signals::Signals;
use crate::state::{Error, Loaded, Located, Result};
use crate::target::slices::{self, Tips};
use crate::{sandbox, stages};
use arrange::Arranger;
use backlog::Backlog;
use branch::Builder;
use deliver::Deliverer;
use group::Grouping;
use owners::CodeOwners;
use prove::Prover;
use records::Records;
use site::Site;
use stack::Part;

#[derive(Clone)]
pub struct Options {
    /// The plan's, with what the command line overrides.
    pub settings: PrSettings,
    pub until: Until,
    pub is_draft: bool,
}

/// How far to go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Until {
    Branches,
    Pushed,
    PullRequests,
}

/// Tells the user what is going on.
pub type Say = fn(&str);

/// Returns every slice, in an order in which they can merge.
pub fn publish(located: Located, options: Options, say: Say) -> Result<Vec<Slice>> {
    with_the_lock(located, move |loaded, cancel| {
        let published = publish_loaded(loaded, &options, cancel, say);
        // The gate keeps its last commit under a ref, which a run removes when it ends.
        if !RunLock::is_held(&loaded.dirs.journal) {
            stages::release_pins(&loaded.repo, &loaded.plan.settings.name)?;
        }
        published
    })
}

/// Runs `work` so that Ctrl-C cancels it.
fn with_the_lock<T: Send + 'static>(
    located: Located,
    work: impl FnOnce(&Loaded, &Cancel) -> Result<T> + Send + 'static,
) -> Result<T> {
    if sandbox::nested() {
        return Err(Error::refused(
            "an agent cannot publish work",
            "leave that to the user",
        ));
    }
    let loaded = located.load()?;
    let _lock = records::lock(&loaded)?;
    Signals::catch()?.guard(move |cancel| work(&loaded, cancel))
}

fn publish_loaded(
    loaded: &Loaded,
    options: &Options,
    cancel: &Cancel,
    say: Say,
) -> Result<Vec<Slice>> {
    let Loaded { repo, plan, .. } = loaded;
    let mut site = Site::connect(loaded, options, cancel, say)?;
    let mut records = Records::load(loaded, &mut site)?;
    let delivery = records.find_merged(&site)?;
    records.save()?;

    // The remote's branch is the one that people review.
    let local = slices::tips(repo, &plan.settings.name, "refs/heads")?;
    let tips: Tips = match options.until {
        Until::Branches => site
            .pushed
            .clone()
            .into_iter()
            .chain(local.clone())
            .collect(),
        _ => local
            .clone()
            .into_iter()
            .chain(site.pushed.clone())
            .collect(),
    };
    let slices = records.publication.slices.clone();
    let mut added_to = Vec::new();
    for slice in slices
        .iter()
        .filter(|slice| slice.state != SliceState::Merged)
    {
        if let Some(tip) = tips.get(&slice.name)
            && !branch::is_fanouts(repo, tip)?
        {
            added_to.push(slice);
        }
    }
    let kept: HashSet<&CommitId> = added_to.iter().flat_map(|slice| &slice.sources).collect();
    let backlog = Backlog::new(loaded, site.base.clone(), &slices, &delivery, &kept)?;

    let owners = CodeOwners::read(repo, &site.base.commit, site.kind)?;
    let grouping = Grouping::new(&backlog, &options.settings, owners.as_ref(), say)?;
    let cut_with = grouping.settings();
    let is_cut_anew = cut_with != records.publication.cut_with;
    let (existing, names) = existing(&slices, &added_to, is_cut_anew);
    let parts = grouping.parts(&existing, names)?;

    let max_open = options.settings.max_open;
    let mut prover = Prover::new(&backlog, records.publication.proofs.clone(), cancel, say);
    let built = Arranger::new(&backlog, &mut prover, site.forge.is_some(), max_open)
        .arrange(parts)
        .and_then(|mut arrangement| {
            describe_parts(&mut arrangement.parts, &grouping);
            let builder = Builder {
                backlog: &backlog,
                arrangement: &arrangement,
                tips: &tips,
                deadline: &site.deadline,
            };
            Ok((builder.build(&mut prover)?, arrangement.parts))
        });
    // What has passed need not run again, whatever happens next.
    if built.is_ok() {
        records.publication.proofs.clear();
    }
    records.publication.proofs.append(&mut prover.proofs);
    records.save()?;
    let (outcomes, parts) = built?;

    records.publication.cut_with = cut_with;
    let deliverer = Deliverer {
        backlog: &backlog,
        site: &mut site,
        records: &mut records,
        options,
        local: &local,
        say,
    };
    deliverer.deliver(parts, outcomes)?;
    Ok(records.publication.slices)
}

/// The slices that keep their units, the one with the best claim first, and the names that a new slice cannot have.
/// With other settings, those that nobody else has seen are cut anew.
fn existing<'a>(
    slices: &'a [Slice],
    added_to: &[&Slice],
    is_cut_anew: bool,
) -> (Vec<&'a Slice>, HashSet<SliceName>) {
    let is_added_to = |slice: &Slice| added_to.iter().any(|it| it.name == slice.name);
    let is_private = |slice: &Slice| {
        matches!(slice.state, SliceState::Waiting | SliceState::Local) && !is_added_to(slice)
    };
    let mut existing: Vec<_> = slices
        .iter()
        .filter(|it| !(is_cut_anew && is_private(it)))
        .collect();
    let names = existing.iter().map(|slice| slice.name.clone()).collect();
    existing.retain(|slice| slice.state != SliceState::Merged);
    existing.sort_by_key(|slice| (!is_added_to(slice), slice.pull.is_none()));
    (existing, names)
}

/// Writes what each part now holds into its record.
fn describe_parts(parts: &mut [Part], grouping: &Grouping) {
    let Backlog {
        steps,
        loaded,
        base,
        ..
    } = grouping.backlog;
    let plan = &loaded.plan;
    for position in 0..parts.len() {
        let parent = parts[position].parent.clone();
        let parent = parent.map(|(parent, why)| (parts[parent].slice.name.clone(), why));
        let Part {
            slice,
            steps: own,
            needs,
            ..
        } = &mut parts[position];
        let own = || own.iter().map(|&step| &steps[step]);
        let units: indexmap::IndexSet<_> = own().filter_map(|step| step.unit).collect();
        slice.units = units
            .into_iter()
            .map(|unit| plan.units[unit].id.clone())
            .collect();
        slice.owners = Vec::from_iter(grouping.owners_of(own().flat_map(|step| &step.paths)));
        slice.base = parent.as_ref().map_or(base.name.clone(), |(name, _)| {
            name.branch(&plan.settings.name)
        });
        let others = needs
            .iter()
            .filter(|(name, _)| parent.as_ref().is_some_and(|(parent, _)| parent != *name));
        slice.needs = parent
            .iter()
            .cloned()
            .chain(others.map(|(name, why)| (name.clone(), why.clone())))
            .collect();
    }
}
