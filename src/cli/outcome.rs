//! What a command has to tell: in lines for a person, as one object for a program, or not at all.

use std::sync::OnceLock;

use clap::Args;
use serde_json::{Map, Value, json};

use super::{note, print, text};
use crate::Result;
use crate::store::Manifest;

static STYLE: OnceLock<Style> = OnceLock::new();

#[derive(Args, Default, Clone, Copy)]
#[command(about = None, long_about = None)]
pub struct Style {
    /// Print the result as one JSON object
    #[arg(long, global = true, help_heading = "Printing")]
    pub json: bool,
    /// Print no progress and no summary; warnings and errors stay
    #[arg(long, short, global = true, help_heading = "Printing")]
    pub quiet: bool,
}

impl Style {
    pub fn adopt(self) {
        STYLE.get_or_init(|| self);
    }

    pub fn present() -> Style {
        STYLE.get().copied().unwrap_or_default()
    }
}

pub struct Outcome {
    pub text: String,
    pub json: Value,
}

impl Outcome {
    /// One whose object has the same `fields`. Of a label that repeats, it has a list.
    pub fn of_fields(fields: &[(&str, String)]) -> Outcome {
        let mut object = Map::new();
        for (label, _) in fields {
            let values = Vec::from_iter(
                fields.iter().filter(|(other, _)| other == label).map(|(_, value)| value),
            );
            object.insert(
                (*label).into(),
                if let [only] = values[..] { json!(only) } else { json!(values) },
            );
        }
        Outcome { text: text::fields(fields), json: object.into() }
    }

    /// One about a graph, whose object has what its manifest says of the whole, and `more`.
    pub fn of_graph(text: String, manifest: &Manifest, more: Value) -> Outcome {
        let mut json =
            json!(Manifest { parts: Vec::new(), files: Default::default(), ..manifest.clone() });
        let object = json.as_object_mut().expect("a manifest is an object");
        object.retain(|key, _| !["format", "parts", "checksum_block_bytes"].contains(&&key[..]));
        object.insert("num_parts".into(), manifest.parts.len().into());
        object.insert("generation".into(), manifest.generation().into());
        object.extend(more.as_object().cloned().unwrap_or_default());
        Outcome { text, json }
    }

    /// Prints it for a command that is run to hear it.
    pub fn answer(self) -> Result<()> {
        if Style::present().json { print(&format!("{:#}\n", self.json)) } else { print(&self.text) }
    }

    /// Prints it for a command that has done its work. That has succeeded, whether or not anybody hears
    /// of it: an update that seemed to fail would be applied twice.
    pub fn announce(self) {
        let Style { json, quiet } = Style::present();
        if (json || !quiet)
            && let Err(error) = self.answer()
        {
            note("warning", &format!("the command is done, but {error}"));
        }
    }

    /// Does that for one that has written a file, of which a person needs no telling.
    pub fn announce_file(path: &std::path::Path) {
        Outcome { text: String::new(), json: json!({ "output": path.display().to_string() }) }
            .announce();
    }
}
