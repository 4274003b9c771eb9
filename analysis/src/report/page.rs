//! Puts the page together from its sources in the top-level folder `report`.
//!
//! The scripts are ES modules, which import each other as `page/NAME.js`. An import map gives the
//! browser each one as a `data:` URL, so no bundler is needed.

use std::io::{self, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hsatap_trace::Result;
use serde::Serialize;
use serde_json::json;

const TEMPLATE: &str = include_str!("../../report/page.html");
const STYLE: &str = include_str!("../../report/style.css");

macro_rules! modules {
    ($($name:literal,)*) => {
        &[$(($name, include_str!(concat!("../../report/src/", $name, ".js")))),*]
    };
}

/// The name and the source of each module.
const MODULES: &[(&str, &str)] = modules![
    "address",
    "charts/flame",
    "charts/histogram",
    "charts/plot",
    "charts/roofline",
    "data",
    "elements",
    "events/blocks",
    "events/coding",
    "events/details",
    "events/finding",
    "events/links",
    "events/measuring",
    "events/parts",
    "events/search",
    "format",
    "keys",
    "main",
    "overview",
    "search_box",
    "tables/activity",
    "tables/changes",
    "tables/findings",
    "tables/gemms",
    "tables/gpus",
    "tables/job",
    "tables/kernels",
    "tables/notes",
    "tables/section",
    "tables/table",
    "targets",
    "timeline/frame",
    "timeline/lane_painter",
    "timeline/marks",
    "timeline/painter",
    "timeline/panel",
    "timeline/pointer",
    "timeline/rows",
    "timeline/section",
    "timeline/selection",
    "timeline/view",
];

/// Where a page gets its parts from.
#[derive(Clone, Copy)]
pub enum Origin {
    /// They are in the page, which can reach nothing else.
    Embedded,
    /// It asks the server that it came from.
    Served,
}

/// Writes a page. `write_parts` writes a line of Base64 for each part.
pub fn write_page<W: Write>(
    out: &mut W,
    origin: Origin,
    data: &impl Serialize,
    write_parts: impl FnOnce(&mut W) -> Result,
) -> Result {
    // The template is split before any data is in it, so no text of a trace can pass for a placeholder.
    let (head, rest) = TEMPLATE.split_once("@DATA@").unwrap_or_default();
    let (middle, tail) = rest.split_once("@PARTS@").unwrap_or_default();
    let reachable = match origin {
        Origin::Embedded => "'none'",
        Origin::Served => "'self'",
    };
    let head = head.replace("@CONNECT@", reachable);
    let head = head.replace("@STYLE@", STYLE);
    let head = head.replace("@IMPORTS@", &import_map());

    out.write_all(head.as_bytes())?;
    serde_json::to_writer(ScriptSafe(&mut *out), data).map_err(io::Error::from)?;
    out.write_all(middle.as_bytes())?;
    write_parts(out)?;
    out.write_all(tail.as_bytes())?;
    Ok(())
}

fn import_map() -> String {
    let mut imports = serde_json::Map::new();
    for (name, source) in MODULES {
        // This names the module in the browser's debugger.
        let named = format!("{source}//# sourceURL=page/{name}.js\n");
        let encoded = BASE64_STANDARD.encode(named);
        let url = format!("data:text/javascript;charset=utf-8;base64,{encoded}");
        imports.insert(format!("page/{name}.js"), url.into());
    }
    json!({ "imports": imports }).to_string()
}

/// Writes JSON with each `<` escaped, so that no text in it can end the script element around it.
struct ScriptSafe<W>(W);

impl<W: Write> Write for ScriptSafe<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match bytes.iter().position(|byte| *byte == b'<') {
            Some(0) => {
                self.0.write_all(b"\\u003c")?;
                Ok(1)
            }
            Some(bracket) => self.0.write(&bytes[..bracket]),
            None => self.0.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_from_a_trace_reaches_the_script_unchanged() {
        let text = "</script><!-- @PARTS@ @STYLE@ @IMPORTS@";
        let mut page = Vec::new();
        write_page(&mut page, Origin::Embedded, &text, |_| Ok(())).unwrap();

        let page = String::from_utf8(page).unwrap();
        let (_, from_data) = page.split_once(r#"type="application/json">"#).unwrap();
        let (data, _) = from_data.split_once('<').unwrap();
        assert_eq!(serde_json::from_str::<String>(data).unwrap(), text);
    }

    #[test]
    fn each_module_that_is_imported_is_embedded() {
        for (name, source) in MODULES {
            for after in source.split(r#" "page/"#).skip(1) {
                let (imported, _) = after.split_once(r#".js""#).unwrap();
                let is_embedded = MODULES.iter().any(|(other, _)| *other == imported);
                assert!(is_embedded, "{name} imports {imported}");
            }
        }
    }
}
