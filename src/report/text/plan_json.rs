//! `fanout check --json`. Scripts are written against these fields.

use std::borrow::Cow;

use serde::Serialize;

use crate::model::{ContractHash, ContractId, PlanName, Shell, UnitId};
use crate::plan::{Pattern, Plan};

pub fn plan_json(plan: &Plan) -> serde_json::Result<String> {
    let labels = |nodes: Vec<usize>| nodes.into_iter().map(|node| plan.label(node)).collect();
    let groups = plan
        .graph
        .shown_groups()
        .filter(|&group| plan.graph.whole(group).is_none());
    let members = |group| {
        labels(
            plan.graph
                .before(group)
                .into_iter()
                .map(|(member, _)| member)
                .collect(),
        )
    };
    serde_json::to_string(&Document {
        version: 1,
        plan: &plan.settings.name,
        target: &plan.settings.target,
        units: (0..plan.units.len()).map(|at| unit(plan, at)).collect(),
        groups: groups
            .map(|group| Group {
                id: plan.label(group),
                members: members(group),
            })
            .collect(),
        omitted_edges: plan
            .graph
            .omitted
            .iter()
            .map(|(edge, why)| OmittedEdge {
                unit: plan.label(edge.then),
                after: plan.label(edge.first),
                reason: edge.reason.to_string(),
                why: why.to_string(),
            })
            .collect(),
        critical_path: labels(plan.graph.critical_path()),
        warnings: &plan.warnings,
    })
}

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    plan: &'a PlanName,
    target: &'a str,
    units: Vec<Unit<'a>>,
    groups: Vec<Group<'a>>,
    omitted_edges: Vec<OmittedEdge<'a>>,
    critical_path: Vec<Cow<'a, str>>,
    warnings: &'a [String],
}

#[derive(Serialize)]
struct Unit<'a> {
    id: &'a UnitId,
    contract: &'a ContractId,
    item: Option<String>,
    items: Vec<String>,
    hash: &'a ContractHash,
    goal: &'a str,
    depends_on: Vec<Cow<'a, str>>,
    edges: Vec<Edge<'a>>,
    inputs: Vec<String>,
    outputs: Vec<String>,
    related: Vec<String>,
    forbidden: Vec<String>,
    codemod: Option<&'a Shell>,
    acceptance: &'a [Shell],
    prose: Vec<String>,
}

#[derive(Serialize)]
struct Edge<'a> {
    after: Cow<'a, str>,
    reason: String,
    blocks: bool,
}

#[derive(Serialize)]
struct OmittedEdge<'a> {
    unit: Cow<'a, str>,
    after: Cow<'a, str>,
    reason: String,
    why: String,
}

#[derive(Serialize)]
struct Group<'a> {
    id: Cow<'a, str>,
    members: Vec<Cow<'a, str>>,
}

fn unit(plan: &Plan, at: usize) -> Unit<'_> {
    let unit = &plan.units[at];
    let edges = plan.graph.before(at).into_iter();
    let edges: Vec<_> = edges
        .map(|(first, reason)| Edge {
            after: plan.label(first),
            reason: reason.to_string(),
            blocks: reason.blocks(),
        })
        .collect();
    let zones = unit.forbidden.iter().flat_map(|zone| {
        std::iter::once(zone.pattern.to_string())
            .chain(zone.except.iter().map(|hole| format!("!{hole}")))
    });
    Unit {
        id: &unit.id,
        contract: &unit.contract,
        item: unit.item().map(ToString::to_string),
        items: unit.items.iter().map(ToString::to_string).collect(),
        hash: &unit.hash,
        goal: &unit.goal,
        depends_on: edges
            .iter()
            .filter(|edge| edge.blocks)
            .map(|edge| edge.after.clone())
            .collect(),
        edges,
        inputs: unit.inputs.iter().map(Pattern::to_string).collect(),
        outputs: unit.outputs.iter().map(Pattern::to_string).collect(),
        related: unit.related.iter().map(Pattern::to_string).collect(),
        forbidden: zones.collect(),
        codemod: unit.codemod.as_ref(),
        acceptance: &unit.acceptance,
        prose: unit.prose().map(|prose| prose.text).collect(),
    }
}
