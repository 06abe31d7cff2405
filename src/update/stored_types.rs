//! Makes the features of changes agree with those that the graph stores.

use crate::formats::FeatureFiles;
use crate::graph::{Domain, EdgeType};
use crate::plan::{Plan, Purpose};
use crate::store::{Manifest, StoredFeature};
use crate::{Error, Result};

/// The stored features of the edges that a table can hold. A new relation has those of any.
pub fn edge_features<'a>(
    manifest: &'a Manifest,
    of_table: Option<&'a EdgeType>,
) -> impl Iterator<Item = &'a StoredFeature> {
    let fits = move |&index: &usize| {
        of_table.zip(manifest.edge_types.get(index)).is_none_or(|(table, stored)| {
            let has_relation = table.is_pattern() || table.relation == stored.relation;
            has_relation && table.src == stored.src && table.dst == stored.dst
        })
    };
    let of_edges = manifest.features.iter().filter(|feature| feature.domain == Domain::Edge);
    of_edges.filter(move |feature| feature.types.iter().any(fits))
}

/// Has each feature read as the graph stores it, whatever a few new rows look like.
pub fn adopt_stored_types(manifest: &Manifest, plan: &mut Plan) -> Result<()> {
    // A rewritten part joins its own vectors.
    plan.schema.vectors.clear();
    let all = || manifest.features.iter();
    for table in &mut plan.schema.edge_tables {
        let own = edge_features(manifest, table.edge_type.as_ref());
        let stored: Vec<_> = own.chain(all().filter(|of| of.domain == Domain::Edge)).collect();
        table.features.iter_mut().try_for_each(|files| adopt(files, &stored))?;
    }
    let tables = plan.schema.node_tables.iter_mut();
    for table in tables.filter(|table| table.purpose == Purpose::Features) {
        let stored: Vec<_> =
            all().filter(|of| of.covers(Domain::Node, table.node_type.into())).collect();
        table.features.iter_mut().try_for_each(|files| adopt(files, &stored))?;
    }
    Ok(())
}

fn adopt(files: &mut FeatureFiles, stored: &[&StoredFeature]) -> Result<()> {
    files.width = 0;
    for field in &mut files.fields {
        if field.is_stored() && !field.coding.is_computed() {
            let found = stored.iter().find(|feature| feature.name == field.name);
            let feature = found.ok_or_else(|| no_such_feature(&field.name))?;
            let has_integers = !(field.is_label || field.is_time || field.dtype.is_float());
            if feature.classes.is_none()
                && (if feature.time.is_some() { has_integers } else { field.is_time })
            {
                return Err(Error::invalid(
                    format!(
                        "the feature {:?} holds times in one of the graph and the changes, and numbers in the other",
                        field.name
                    ),
                    "write it as the graph's job had it",
                ));
            }
            (field.dtype, field.stored_dtype) = (feature.dtype, feature.dtype);
            field.is_label = feature.classes.is_some();
            field.is_time = feature.time.is_some();
            // A cell that looks like a list is one class, where the graph has it so.
            field.shape.retain(|_| !field.is_label);
            if field.shape != feature.shape && field.bytes() != feature.row_bytes() {
                let name = &field.name;
                let given = &field.shape;
                let shape = &feature.shape;
                return Err(Error::invalid(
                    format!("the feature {name:?} has the shape {given:?}, not {shape:?}"),
                    "declare it in a changes file as the graph's job did",
                ));
            }
        }
        if field.is_stored() && !stored.iter().any(|feature| feature.name == field.name) {
            return Err(no_such_feature(&field.name));
        } else if field.coding.duplicates.is_some_and(|rule| {
            !stored.iter().any(|it| {
                it.name == field.name
                    && it.coding.as_ref().is_some_and(|it| it.duplicates == Some(rule))
            })
        }) && field.is_stored()
        {
            let problem =
                format!("the graph's feature {:?} has another rule for `duplicates`", field.name);
            return Err(Error::invalid(problem, "give just its name"));
        }
        field.offset = files.width;
        files.width += field.bytes();
    }
    Ok(())
}

pub fn no_such_feature(name: &str) -> Error {
    Error::invalid(
        format!("the graph has no feature {name:?} for these rows, and an update cannot add one"),
        "in a changes file, list the `features` to keep; `inspect` shows the graph's",
    )
}
