//! The layouts that the runtimes' dispatch tables have had, from the models and `layouts.txt`.

use anyhow::{Context, Result, bail, ensure};

use super::lines::data_lines;
use super::{Release, Table};

/// One of HSA's tables, in every version.
pub struct HsaTable {
    pub name: String,
    pub major: u32,
    /// The function in each slot: first in the newest layout, and then in each older one that is
    /// not just a shorter form of it.
    pub layouts: Vec<Vec<String>>,
}

impl HsaTable {
    /// Collects the layouts of `newest`. `extra_layouts` is the text of `layouts.txt`.
    pub fn collect(newest: &Table, releases: &[Release], extra_layouts: &str) -> Result<Self> {
        let mut older: Vec<Vec<String>> = releases
            .iter()
            .flat_map(|release| &release.model.tables)
            .filter(|table| table.name == newest.name)
            .map(|table| table.slots.clone())
            .collect();
        older.extend(parse_layouts(extra_layouts, newest)?);
        older.retain(|layout| !newest.slots.starts_with(layout));
        older.dedup();

        let mut layouts = vec![newest.slots.clone()];
        layouts.extend(older);
        Ok(Self {
            name: newest.name.clone(),
            major: newest
                .major
                .with_context(|| format!("no major version for {}", newest.name))?,
            layouts,
        })
    }
}

/// The layouts that `layouts.txt` gives for a table.
fn parse_layouts(text: &str, newest: &Table) -> Result<Vec<Vec<String>>> {
    let mut layouts = Vec::new();
    for line in data_lines(text) {
        let place = || format!("layouts.txt:{}", line.number);
        let [table, slot_count, ref absent @ ..] = line.words[..] else {
            bail!("{}: expected TABLE SLOTS NAME...", place());
        };
        if table != newest.name {
            continue;
        }

        let slot_count = slot_count.parse().with_context(place)?;
        let is_present = |slot: &&String| !absent.contains(&slot.as_str());
        let slots = newest.slots.iter().filter(is_present).take(slot_count);
        layouts.push(slots.cloned().collect());
    }
    Ok(layouts)
}

/// Fails unless HIP's tables have only ever grown at the end, which the tracer relies on.
pub fn check_hip_tables(newest: &[Table], releases: &[Release]) -> Result<()> {
    for release in releases {
        for (table, older) in newest.iter().zip(&release.model.hip_tables) {
            ensure!(
                table.slots.starts_with(&older.slots),
                "a slot of {} has moved",
                table.name
            );
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(slots: &[&str]) -> Table {
        Table {
            name: "core".into(),
            major: Some(2),
            slots: slots.iter().map(ToString::to_string).collect(),
        }
    }

    fn release(slots: &[&str]) -> Release {
        let mut release = Release::default();
        release.model.tables.push(table(slots));
        release.model.hip_tables.push(table(slots));
        release
    }

    #[test]
    fn only_a_layout_whose_slots_have_moved_is_kept() {
        let newest = table(&["a", "b", "c", "d"]);
        let releases = [release(&["a", "b", "c"]), release(&["a", "d"])];
        let extra = "core 2 b\nimage_ext 1 a\n";

        let collected = HsaTable::collect(&newest, &releases, extra).unwrap();
        assert_eq!(
            collected.layouts,
            [vec!["a", "b", "c", "d"], vec!["a", "d"], vec!["a", "c"]]
        );
    }

    #[test]
    fn a_hip_slot_may_not_move() {
        let newest = [table(&["a", "b", "c"])];
        check_hip_tables(&newest, &[release(&["a", "b"])]).unwrap();

        let error = check_hip_tables(&newest, &[release(&["a", "c"])]).unwrap_err();
        assert_eq!(error.to_string(), "a slot of core has moved");
    }
}
