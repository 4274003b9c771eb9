//! rocpd's tables and the views that its users query.
//!
//! AMD's scripts refuse a file whose columns, defaults, checks or foreign keys differ from their own.

use std::fmt::Write;

/// A table's name and its columns after `id` and `guid`. A column is a name and a type, and then
/// perhaps `!` for `NOT NULL`, `>TABLE` for a foreign key, `=A|B` for the values that it may have,
/// or `unique`. The types `details` and `blank` are JSON and text with an empty default.
const TABLES: [(&str, &str); 19] = [
    ("string", "string TEXT ! unique"),
    (
        "info_node",
        "hash BIGINT ! unique, machine_id TEXT ! unique, system_name TEXT, hostname TEXT, \
        release TEXT, version TEXT, hardware_name TEXT, domain_name TEXT",
    ),
    (
        "info_process",
        "nid INTEGER ! >info_node, ppid INTEGER, pid INTEGER !, init BIGINT, fini BIGINT, \
        start BIGINT, end BIGINT, command TEXT, environment details !, extdata details !",
    ),
    (
        "info_thread",
        "nid INTEGER ! >info_node, ppid INTEGER, pid INTEGER ! >info_process, \
        tid INTEGER !, name TEXT, start BIGINT, end BIGINT, extdata details !",
    ),
    (
        "info_agent",
        "nid INTEGER ! >info_node, pid INTEGER ! >info_process, type TEXT =CPU|GPU, \
        absolute_index INTEGER, logical_index INTEGER, type_index INTEGER, uuid INTEGER, name TEXT, \
        model_name TEXT, vendor_name TEXT, product_name TEXT, user_name TEXT, extdata details !",
    ),
    (
        "info_queue",
        "nid INTEGER ! >info_node, pid INTEGER ! >info_process, name TEXT, extdata details !",
    ),
    (
        "info_stream",
        "nid INTEGER ! >info_node, pid INTEGER ! >info_process, name TEXT, extdata details !",
    ),
    (
        "info_pmc",
        "nid INTEGER ! >info_node, pid INTEGER ! >info_process, agent_id INTEGER >info_agent, \
        target_arch TEXT =CPU|GPU, event_code INT, instance_id INTEGER, name TEXT !, symbol TEXT !, \
        description TEXT, long_description blank, component TEXT, units blank, \
        value_type TEXT =ABS|ACCUM|RELATIVE, block TEXT, expression TEXT, is_constant INTEGER, \
        is_derived INTEGER, extdata details !",
    ),
    (
        "info_code_object",
        "nid INTEGER ! >info_node, pid INTEGER ! >info_process, \
        agent_id INTEGER >info_agent, uri TEXT, load_base BIGINT, load_size BIGINT, load_delta BIGINT, \
        storage_type TEXT =FILE|MEMORY, extdata details !",
    ),
    (
        "info_kernel_symbol",
        "nid INTEGER ! >info_node, pid INTEGER ! >info_process, \
        code_object_id INTEGER ! >info_code_object, kernel_name TEXT, display_name TEXT, \
        kernel_object INTEGER, kernarg_segment_size INTEGER, kernarg_segment_alignment INTEGER, \
        group_segment_size INTEGER, private_segment_size INTEGER, sgpr_count INTEGER, \
        arch_vgpr_count INTEGER, accum_vgpr_count INTEGER, extdata details !",
    ),
    (
        "track",
        "nid INTEGER ! >info_node, pid INTEGER >info_process, tid INTEGER >info_thread, \
        name_id INTEGER >string, extdata details !",
    ),
    (
        "event",
        "category_id INTEGER >string, stack_id INTEGER, parent_stack_id INTEGER, \
        correlation_id INTEGER, call_stack details !, line_info details !, extdata details !",
    ),
    (
        "arg",
        "event_id INTEGER ! >event, position INTEGER !, type TEXT !, name TEXT !, value TEXT, \
        extdata details !",
    ),
    (
        "pmc_event",
        "event_id INTEGER >event, pmc_id INTEGER ! >info_pmc, value REAL, extdata details",
    ),
    (
        "region",
        "nid INTEGER ! >info_node, pid INTEGER ! >info_process, tid INTEGER ! >info_thread, \
        start BIGINT !, end BIGINT !, name_id INTEGER ! >string, event_id INTEGER >event, \
        extdata details !",
    ),
    (
        "sample",
        "track_id INTEGER ! >track, timestamp BIGINT !, event_id INTEGER >event, extdata details !",
    ),
    (
        "kernel_dispatch",
        "nid INTEGER ! >info_node, pid INTEGER ! >info_process, tid INTEGER >info_thread, \
        agent_id INTEGER ! >info_agent, kernel_id INTEGER ! >info_kernel_symbol, dispatch_id INTEGER !, \
        queue_id INTEGER ! >info_queue, stream_id INTEGER ! >info_stream, start BIGINT !, end BIGINT !, \
        private_segment_size INTEGER, group_segment_size INTEGER, workgroup_size_x INTEGER !, \
        workgroup_size_y INTEGER !, workgroup_size_z INTEGER !, grid_size_x INTEGER !, \
        grid_size_y INTEGER !, grid_size_z INTEGER !, region_name_id INTEGER >string, \
        event_id INTEGER >event, extdata details !",
    ),
    (
        "memory_copy",
        "nid INTEGER ! >info_node, pid INTEGER ! >info_process, tid INTEGER >info_thread, \
        start BIGINT !, end BIGINT !, name_id INTEGER ! >string, dst_agent_id INTEGER >info_agent, \
        dst_address INTEGER, src_agent_id INTEGER >info_agent, src_address INTEGER, size INTEGER !, \
        queue_id INTEGER >info_queue, stream_id INTEGER >info_stream, region_name_id INTEGER >string, \
        event_id INTEGER >event, extdata details !",
    ),
    (
        "memory_allocate",
        "nid INTEGER ! >info_node, pid INTEGER ! >info_process, tid INTEGER >info_thread, \
        agent_id INTEGER >info_agent, type TEXT =ALLOC|FREE|REALLOC|RECLAIM, \
        level TEXT =REAL|VIRTUAL|SCRATCH, start BIGINT !, end BIGINT !, address INTEGER, size INTEGER !, \
        queue_id INTEGER >info_queue, stream_id INTEGER >info_stream, event_id INTEGER >event, \
        extdata details !",
    ),
];

/// The foreign keys that AMD declares out of the order of their columns, each before the next. The
/// order gives them the numbers that its scripts compare.
const SWAPPED_KEYS: [(&str, &str); 3] = [
    ("pmc_event", "event_id"),
    ("memory_copy", "queue_id"),
    ("memory_allocate", "queue_id"),
];

const ID_COLUMN: &str = r#""id" INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT"#;

/// The ID of one set of tables, in the form of a UUID.
pub struct Guid(pub String);

impl Guid {
    /// What ends the names of its tables.
    pub fn suffix(&self) -> String {
        format!("_{}", self.0.replace('-', "_"))
    }
}

/// The statements that make one set of tables.
pub fn tables(guid: &Guid) -> String {
    let suffix = guid.suffix();
    let id = &guid.0;
    let mut sql = format!(
        r#"CREATE TABLE rocpd_metadata{suffix} ({ID_COLUMN}, "tag" TEXT NOT NULL, "value" TEXT NOT NULL);
        INSERT INTO rocpd_metadata{suffix} (tag, value) VALUES
            ('schema_version', '3.0.0'), ('schema_version_major', '3'), ('schema_version_minor', '0'),
            ('schema_version_patch', '0'), ('uuid', '{suffix}'), ('guid', '{id}');"#
    );
    for (table, columns) in TABLES {
        let mut parts = vec![
            ID_COLUMN.into(),
            format!(r#""guid" TEXT DEFAULT "{id}" NOT NULL"#),
        ];
        parts.extend(
            columns
                .split(", ")
                .map(|column| column_definition(table, column)),
        );
        parts.extend(foreign_keys(table, columns, &suffix));
        let _ = writeln!(
            sql,
            "CREATE TABLE rocpd_{table}{suffix} ({});",
            parts.join(", ")
        );
    }
    sql
}

fn column_definition(table: &str, column: &str) -> String {
    let mut words = column.split(' ');
    let name = words.next().unwrap_or_default();
    let mut definition = format!("\"{name}\"");
    for word in words.filter(|word| !word.starts_with('>')) {
        definition += " ";
        if let Some(values) = word.strip_prefix('=') {
            definition += &format!(r#"CHECK ("{name}" IN ('{}'))"#, values.replace('|', "', '"));
            continue;
        }
        definition += match word {
            "!" => "NOT NULL",
            "unique" if table == "string" => "UNIQUE ON CONFLICT ABORT",
            "unique" => "UNIQUE",
            "details" => r#"JSONB DEFAULT "{}""#,
            "blank" => r#"TEXT DEFAULT """#,
            "REAL" => "REAL DEFAULT 0.0",
            plain_type => plain_type,
        };
    }
    definition
}

fn foreign_keys(table: &str, columns: &str, suffix: &str) -> Vec<String> {
    let mut keys = Vec::new();
    for column in columns.split(", ") {
        if let Some((name, _)) = column.split_once(' ')
            && let Some((_, target)) = column.split_once('>')
        {
            keys.push((name, target));
        }
    }
    if let Some(place) = keys
        .iter()
        .position(|(name, _)| SWAPPED_KEYS.contains(&(table, name)))
    {
        keys.swap(place, place + 1);
    }
    let declare = |(name, target)| {
        format!("FOREIGN KEY ({name}) REFERENCES rocpd_{target}{suffix} (id) ON UPDATE CASCADE")
    };
    keys.into_iter().map(declare).collect()
}

/// The statements that make the views over all sets of tables.
pub fn views(guids: &[Guid]) -> String {
    let mut sql = String::new();
    for table in TABLES
        .map(|(table, _)| table)
        .into_iter()
        .chain(["metadata"])
    {
        let select = |guid: &Guid| format!("SELECT * FROM rocpd_{table}{}", guid.suffix());
        let union = Vec::from_iter(guids.iter().map(select)).join(" UNION ALL ");
        let _ = writeln!(sql, "CREATE VIEW rocpd_{table} AS {union};");
    }
    sql + include_str!("views.sql")
}
