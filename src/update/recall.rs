//! Fills in what changes leave unsaid from how the graph's own tables were read.
//!
//! A file with the header that the build's had is read just as that was. Of any other, only columns
//! that it has under the remembered names are taken, so a plain file of changes stays plain.

use std::collections::BTreeSet;

use super::stored_types;
use crate::formats::{Feature, Input, Intake, Rest, Sources};
use crate::graph::{Column, Domain};
use crate::plan::{Changes, MASKS, Masks, Missing, NodeTable, ReadMasks, ReadTable};
use crate::store::{Manifest, StoredFeature};
use crate::{Error, Result};

fn open(table: &Input, intake: Intake) -> Option<Sources> {
    Sources::open(std::slice::from_ref(table), intake.pipes).ok()
}

/// Whether files that are read as `recalled` have the remembered `header`. If that is none, they must
/// not show one when they are read as `given`.
fn has_header(recalled: &Input, given: &Input, header: &str, intake: Intake) -> bool {
    open(recalled, intake).map(|sources| sources.header(0)).is_some_and(|(own, is_named)| {
        own == header
            && (is_named || open(given, intake).is_none_or(|sources| !sources.header(0).1))
    })
}

fn by_name(column: &Option<Column>) -> Option<Column> {
    column.clone().filter(|column| matches!(column, Column::Name(_)))
}

fn of_edges<'a>(manifest: &'a Manifest, table: &Input) -> Option<&'a ReadTable<Input>> {
    let types =
        |read: &'a ReadTable<Input>| read.keys.edge_type.as_ref().zip(table.edge_type.as_ref());
    manifest
        .input
        .edges
        .iter()
        .find(|&read| types(read).is_none_or(|(own, given)| own.may_be(given)))
}

/// A `table` of edges with the columns and the dialect that the build's had, if its files have those.
pub fn edge_columns(
    manifest: &Manifest,
    table: &Input,
    intake: Intake,
    doubts: &mut Vec<String>,
) -> Input {
    let Some(ReadTable { header, keys }) = of_edges(manifest, table) else { return table.clone() };
    let has_one_relation = table.edge_type.as_ref().is_some_and(|given| !given.is_pattern());
    let relation = keys.relation.clone().filter(|_| !has_one_relation);
    let under = |mut recalled: Input| {
        recalled.overlay(table.clone());
        recalled
    };
    let alike = under(Input {
        edge_type: None,
        filter: None,
        features: Vec::new(),
        relation: relation.clone(),
        ..keys.clone()
    });
    if has_header(&alike, table, header, intake) {
        doubts.extend(doubt_positions(&alike, table, intake));
        return alike;
    }
    let [src, dst] = [&keys.src, &keys.dst]
        .map(|end| by_name(end).filter(|_| (&table.src, &table.dst) == (&None, &None)));
    let ends = Input { src, dst, ..Input::default() };
    let [weight, relation] = [&keys.weight, &relation].map(by_name);
    let ways = [
        Input { weight: weight.clone(), relation: relation.clone(), ..ends.clone() },
        Input { relation, ..ends.clone() },
        Input { weight, ..ends.clone() },
        ends,
    ];
    ways.into_iter()
        .map(under)
        .find(|way| way == table || open(way, intake).is_some())
        .unwrap_or(table.clone())
}

/// Gives a `table` of additions a column for each feature that the graph stores, unless it lists some,
/// but for those that may be missing. Returns the masks that its edges go on with.
pub fn edge_features(
    manifest: &Manifest,
    table: &mut Input,
    changes: &Changes,
    intake: Intake,
    doubts: &mut Vec<String>,
) -> Result<Vec<Masks>> {
    let read = of_edges(manifest, table);
    doubts.extend(read.and_then(|read| doubt_filter(&read.keys, table)));
    let stored = Vec::from_iter(stored_types::edge_features(manifest, table.edge_type.as_ref()));
    let barred = |it: &&StoredFeature| Some((it.name.clone(), it.coding.as_ref()?.bars_merging()?));
    if let Some((name, (problem, help))) = stored.iter().find_map(barred) {
        let problem = format!("duplicates cannot be merged into the feature {name:?}: {problem}");
        return Err(Error::invalid(problem, help));
    } else if stored.is_empty() {
        return Ok(Vec::new());
    }

    let is_its = |masks: &Masks| masks.are_for(table.edge_type.as_ref());
    let mut masks = Vec::from_iter(remembered_masks(manifest).filter(is_its).take(1));
    let is_declared = changes.masks.iter().any(is_its);
    if table.features.is_empty() {
        let is_made = |name: &str| (is_declared || !masks.is_empty()) && MASKS.contains(&name);
        let read = stored.iter().filter(|it| {
            it.coding.as_ref().is_none_or(|it| it.join.is_empty()) && !is_made(&it.name)
        });
        table.features =
            BTreeSet::from_iter(read.map(|it| &it.name)).into_iter().map(Feature::new).collect();
        let sources =
            Sources::open(&[Input { features: Vec::new(), ..table.clone() }], intake.pipes)?;
        let files = Files::of(&sources, read_features(of_edges(manifest, table)));
        table.features.iter_mut().for_each(|feature| files.recall(feature));
        if changes.missing == Missing::Zero {
            table.features.retain(|feature| sources.has_columns(0, &feature.wanted_columns()));
            let is_feature = |column: &Column| {
                table.features.iter().any(|it| Column::Name(it.name.clone()) == *column)
            };
            masks.retain(|masks| {
                masks
                    .columns()
                    .into_iter()
                    .all(|it| is_feature(&it) || sources.has_columns(0, &[it]))
            });
        }
    } else if let Some(sources) = open(&Input { features: Vec::new(), ..table.clone() }, intake) {
        let files = Files::of(&sources, read_features(read));
        table.features.iter_mut().for_each(|feature| files.recall(feature));
    }
    // Those of the table's own type only, so that no other table gets them twice.
    let own_type = table.edge_type.as_ref().map(ToString::to_string);
    let of_table =
        |masks: Masks| Masks { edges: own_type.clone().or(masks.edges.clone()), ..masks };
    Ok(masks.into_iter().filter(|_| !is_declared).map(of_table).collect())
}

fn read_features(read: Option<&ReadTable<Input>>) -> Option<(&str, &[Feature])> {
    read.map(|read| (&read.header[..], &read.keys.features[..]))
}

/// A `table` of nodes with the keys that the build's had, as far as its files have those columns.
pub fn node_table(
    manifest: &Manifest,
    table: &NodeTable,
    intake: Intake,
    doubts: &mut Vec<String>,
) -> NodeTable {
    let is_its = |read: &&ReadTable<NodeTable>| {
        read.keys.node_type.as_ref().zip(table.node_type.as_ref()).is_none_or(|(a, b)| a == b)
    };
    let ids_of = |table: &NodeTable| {
        NodeTable { features: Some(Vec::new()), split: None, ..table.clone() }.input(Rest::Ignored)
    };
    let mut table = table.clone();
    for ReadTable { header, keys } in Vec::from_iter(manifest.input.nodes.iter().filter(is_its)) {
        let alike = table.clone().or(keys);
        let named = NodeTable { id: table.id.clone().or(by_name(&keys.id)), ..table.clone() };
        if has_header(&ids_of(&alike), &ids_of(&table), header, intake) {
            doubts.extend(doubt_filter(&keys.input(Rest::Ignored), &table.input(Rest::Ignored)));
            table = alike;
        } else if open(&ids_of(&named), intake).is_some() {
            table = named;
        }
        let Some(sources) = open(&ids_of(&table), intake) else { continue };
        let files =
            Files::of(&sources, keys.features.as_deref().map(|features| (&header[..], features)));
        table.features.iter_mut().flatten().for_each(|feature| files.recall(feature));
        // All other columns would be features, which one that only the masks read cannot be.
        let has = |columns: &[Column]| sources.has_columns(0, columns);
        let of_masks = remembered_masks(manifest).flat_map(|masks| masks.columns());
        let is_stored = |column: &Column| {
            manifest.features.iter().any(|it| Column::Name(it.name.clone()) == *column)
        };
        if table.features.is_none() && of_masks.into_iter().any(|it| !is_stored(&it) && has(&[it]))
        {
            let declared = keys.features.iter().flatten();
            table.features =
                Some(declared.filter(|it| has(&it.wanted_columns())).cloned().collect());
        }
        let split = by_name(&keys.split).filter(|column| {
            table.features.is_none() && sources.has_columns(0, std::slice::from_ref(column))
        });
        table.split = table.split.or(split);
    }
    table
}

/// The `declared` masks, and those of the graph's nodes for which none are.
pub fn node_masks(manifest: &Manifest, declared: &[Masks]) -> Vec<Masks> {
    let subject = |masks: &Masks| {
        let domain = if masks.edges.is_some() { Domain::Edge } else { Domain::Node };
        (domain, masks.node_type.clone().filter(|_| manifest.node_types.len() > 1))
    };
    let is_open = |masks: &Masks| {
        masks.edges.is_none() && declared.iter().all(|it| subject(it) != subject(masks))
    };
    // Masks that are only said again keep the ends of their shares.
    let with_ends = |masks: &Masks| {
        let is_same = |own: &Masks| {
            (Masks { ends: None, edges: masks.edges.clone(), ..own.clone() }) == *masks
        };
        let same = remembered_masks(manifest).find(|own| {
            is_same(own) && (own.edges == masks.edges || manifest.edge_types.len() <= 2)
        });
        Masks { ends: same.and_then(|it| it.ends).filter(|ends| !ends.is_empty()), ..masks.clone() }
    };
    declared.iter().map(with_ends).chain(remembered_masks(manifest).filter(is_open)).collect()
}

fn remembered_masks(manifest: &Manifest) -> impl Iterator<Item = Masks> {
    manifest
        .input
        .masks
        .iter()
        .map(|ReadMasks { keys, ends }| Masks { ends: Some(ends.clone()), ..keys.clone() })
}

/// Without a header, only their width shows that files are like the build's.
fn doubt_positions(recalled: &Input, given: &Input, intake: Intake) -> Option<String> {
    let sources = open(recalled, intake).filter(|sources| !sources.header(0).1)?;
    let columns = sources.columns();
    let is_moved = (&recalled.src, &recalled.dst) != (&given.src, &given.dst)
        && open(given, intake).is_some_and(|plain| plain.columns() != columns);
    let path = given.paths.first().filter(|_| is_moved)?.display();
    Some(format!(
        "{path}: it has no header, and is read as the build's files were ({columns}); `--src` and `--dst` settle that"
    ))
}

/// A build's `where` is not applied again, since it often ends at a day that has now passed.
fn doubt_filter(read: &Input, given: &Input) -> Option<String> {
    let (condition, path) =
        read.filter.as_ref().filter(|_| given.filter.is_none()).zip(given.paths.first())?;
    Some(format!(
        "{}: every row is read, though the build kept only those where {condition}; give it a `where`, which may be `true`",
        path.display()
    ))
}

/// The files of a table, and the features that the build read from its own.
struct Files<'a> {
    sources: &'a Sources,
    declared: &'a [Feature],
    has_its_header: bool,
}

impl<'a> Files<'a> {
    fn of(sources: &'a Sources, read: Option<(&str, &'a [Feature])>) -> Files<'a> {
        let (header, declared) = read.unwrap_or_default();
        Files { sources, declared, has_its_header: sources.header(0).0 == header }
    }

    /// Gives a feature that is only a name the columns and the pattern that it had.
    fn recall(&self, feature: &mut Feature) {
        let is_bare = *feature == Feature::new(&feature.name);
        let Some(declared) = self.declared.iter().find(|it| {
            is_bare && (it.name == feature.name || crate::plan::plain(&it.name) == feature.name)
        }) else {
            return;
        };
        let has = |feature: &Feature| self.sources.has_columns(0, &feature.wanted_columns());
        let is_by_names = declared.columns.iter().all(|column| matches!(column, Column::Name(_)));
        if self.has_its_header
            || (is_by_names && has(declared) && (declared.columns.is_empty() || !has(feature)))
        {
            *feature = declared.clone();
        }
    }
}
