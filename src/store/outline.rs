//! A stored graph as steps and exports are checked against it.

use super::Manifest;
use crate::plan::GraphOptions;
use crate::plan::outline::{Outline, Values};

impl Outline {
    pub fn of_manifest(manifest: &Manifest) -> Outline {
        let options = &manifest.options;
        let mut outline = Outline {
            node_types: manifest.node_types.clone(),
            edge_types: manifest.edge_types.clone(),
            weight_type: manifest.weight_type,
            features: Vec::new(),
            has_open_lengths: false,
            has_edge_ids: options.edge_ids,
            parts: manifest.parts.len(),
            arrays: manifest.part_files().len() - manifest.features.len(),
            rules: GraphOptions {
                bipartite: options.bipartite,
                undirected: options.undirected,
                drop_self_loops: options.drop_self_loops,
                duplicates: options.duplicates,
                order: options.order,
            },
        };
        for feature in &manifest.features {
            let values = Values::new(feature.dtype, feature.len() as u64);
            let values = Values {
                are_labels: feature.classes.is_some(),
                are_times: feature.time.is_some(),
                ..values
            };
            let owners = feature.types.iter();
            owners.for_each(|&owner| outline.add(&feature.name, feature.domain, owner, values));
        }
        outline
    }
}
