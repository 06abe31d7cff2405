//! A job's masks, as the user writes them.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;

use crate::formats::Condition;
use crate::graph::{Column, EdgeType};

/// Which nodes or edges are for training, validation and testing: one `[[masks]]` of a job file.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Masks {
    /// The nodes' type, in a graph of several.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub node_type: Option<String>,
    /// In place of nodes: the edges of this type or relation, or with `true` all.
    #[serde(deserialize_with = "name_or_all", skip_serializing_if = "Option::is_none")]
    #[schemars(extend("type" = ["string", "boolean"]))]
    pub edges: Option<String>,
    /// Those of `train_mask`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub train: Option<Selection>,
    /// Those of `val_mask`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub val: Option<Selection>,
    /// Those of `test_mask`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<Selection>,
    /// Another seed draws other fractions.
    pub seed: u64,
    /// A column of times or numbers. Fractions are then shares of its order, and are not drawn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Column>,
    /// Set if a stored graph's job had them: where each share of the order ended there.
    #[serde(skip)]
    pub(crate) ends: Option<Vec<f64>>,
}

/// The names of the masks, as DGL expects them.
pub const MASKS: [&str; 3] = [TRAIN_MASK, "val_mask", "test_mask"];
pub const TRAIN_MASK: &str = "train_mask";

impl Masks {
    pub(super) fn selections(&self) -> impl Iterator<Item = (&'static str, &Selection)> {
        let all = MASKS.into_iter().zip([&self.train, &self.val, &self.test]);
        all.filter_map(|(name, selection)| Some((name, selection.as_ref()?)))
    }

    /// The columns that they are chosen by.
    pub(crate) fn columns(&self) -> Vec<Column> {
        let named = self
            .choices()
            .into_iter()
            .flat_map(|(_, it)| Vec::from_iter(it.columns().map(|name| Column::Name(name.into()))));
        named.chain(self.time.clone()).collect()
    }

    /// Each condition, after its mask's place from 1.
    pub(super) fn choices(&self) -> Vec<(u8, Condition)> {
        let all = (1..).zip([&self.train, &self.val, &self.test]);
        all.filter_map(|(number, selection)| match selection {
            Some(Selection::Where { condition }) => Some((number, condition.clone())),
            _ => None,
        })
        .collect()
    }

    /// Whether they are for the edges of a table, which has this type in a typed graph.
    pub(crate) fn are_for(&self, table: Option<&EdgeType>) -> bool {
        self.edges.as_deref().is_some_and(|name| match (table, name.parse::<EdgeType>()) {
            _ if name == EdgeType::ANY => true,
            (None, _) => false,
            // An update's table may have a column of relations where the build's had one, or none.
            (Some(table), Ok(named)) if self.ends.is_some() => table.may_be(&named),
            (Some(table), Ok(named)) => *table == named,
            (Some(table), Err(_)) => table.relation == name,
        })
    }

    pub(crate) fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        [&mut self.train, &mut self.val, &mut self.test].into_iter().filter_map(|selection| {
            match selection {
                Some(Selection::File(path)) => Some(path),
                _ => None,
            }
        })
    }
}

/// The nodes or edges of one mask.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Selection {
    /// About this share of those that no condition takes, drawn from the seed and each one's id.
    Fraction(f64),
    /// The ids that this file lists.
    File(PathBuf),
    /// Those of whose rows a condition holds.
    Where {
        /// It reads the columns of their table.
        #[serde(rename = "where")]
        condition: Condition,
    },
}

/// An untagged enum would hide what is wrong with a condition.
impl<'de> Deserialize<'de> for Selection {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Selection, D::Error> {
        let selection = match &Value::deserialize(deserializer)? {
            Value::String(path) => Some(Selection::File(path.into())),
            Value::Object(keys)
                if let (1, Some(Value::String(text))) = (keys.len(), keys.get("where")) =>
            {
                Some(Selection::Where { condition: text.parse().map_err(de::Error::custom)? })
            }
            other => other.as_f64().map(Selection::Fraction),
        };
        let expected = "expected a fraction such as 0.8, or the path of a file of ids, or `{ where = \"...\" }`";
        selection.ok_or_else(|| de::Error::custom(expected))
    }
}

fn name_or_all<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Bool(all) => Ok(all.then(|| EdgeType::ANY.into())),
        Value::String(name) => Ok(Some(name)),
        _ => Err(de::Error::custom(
            "expected an edge type such as \"user:buys:item\", or true for all",
        )),
    }
}
