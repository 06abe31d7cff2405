//! What an earlier graph has settled for a feature, so that further rows are stored alike.

use crate::formats::{Coding, Feature, Fill};
use crate::graph::{Domain, Dtype, EdgeType};
use crate::{Error, Result};

/// A feature of a stored graph.
#[derive(Debug, Clone, PartialEq)]
pub struct Earlier {
    pub name: String,
    pub domain: Domain,
    /// Whose it is, in a typed graph.
    pub node_type: Option<String>,
    pub edge_types: Vec<EdgeType>,
    pub dtype: Dtype,
    pub coding: Coding,
    pub classes: Vec<String>,
}

impl Earlier {
    /// Makes a declared `feature` go on from the `earlier` one of its name.
    pub fn pass_on(earlier: Option<&Earlier>, feature: &mut Feature) -> Result<()> {
        let none = Coding::default();
        let [own, theirs] = [&feature.coding(), earlier.map_or(&none, |it| &it.coding)];
        let takes_mean = own.missing == Some(Fill::Mean);
        let differs = (own.transform.is_some() && own.transform != theirs.transform)
            || (own.buckets.is_some() && own.buckets != theirs.buckets)
            || (takes_mean && theirs.fitted().mean.is_empty());
        match earlier {
            None if !own.needs_fit() => return Ok(()),
            Some(_) if !differs => {}
            _ => {
                let problem = format!(
                    "the stored graph has no feature {:?} that is encoded in this way",
                    feature.name
                );
                return Err(Error::invalid(
                    problem,
                    "give just its name, and it is encoded as that graph's is",
                ));
            }
        }
        let Coding { missing, transform, buckets, separator, duplicates, fitted, .. } =
            theirs.clone();
        feature.missing = feature.missing.or(missing);
        feature.separator = feature.separator.take().or(separator);
        feature.duplicates = feature.duplicates.or(duplicates);
        (feature.transform, feature.buckets, feature.fitted) = (transform, buckets, fitted);
        feature.dtype = feature.dtype.or(earlier.filter(|_| *theirs != none).map(|it| it.dtype));
        feature.classes = earlier.map_or(Vec::new(), |it| it.classes.clone());
        feature.labels |= !feature.classes.is_empty();
        Ok(())
    }
}
