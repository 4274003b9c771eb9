-- The views that users query most, with the columns that rocprofv3 gives them. AMD's scripts make
-- the others for themselves. In an export, the IDs of processes and threads are those of their rows.

CREATE VIEW processes AS
SELECT node.id AS nid, machine_id, system_name, hostname, "release" AS system_release,
    version AS system_version, process.guid, ppid, pid, init, start, "end", fini, command
FROM rocpd_info_process process
JOIN rocpd_info_node node ON (node.guid, node.id) = (process.guid, process.nid);

CREATE VIEW regions AS
SELECT region.id, region.guid, category.string AS category, name.string AS name, nid, pid, tid,
    start, "end", "end" - start AS duration, event_id, stack_id, parent_stack_id,
    correlation_id AS corr_id, event.extdata, call_stack, line_info
FROM rocpd_region region
JOIN rocpd_event event ON (event.guid, event.id) = (region.guid, region.event_id)
JOIN rocpd_string category ON (category.guid, category.id) = (region.guid, event.category_id)
JOIN rocpd_string name ON (name.guid, name.id) = (region.guid, region.name_id);

CREATE VIEW kernels AS
SELECT launch.id, launch.guid, tid, 'KERNEL_DISPATCH' AS category, '' AS region,
    display_name AS name, launch.nid, launch.pid, absolute_index AS agent_abs_index,
    logical_index AS agent_log_index, type_index AS agent_type_index, agent.type AS agent_type,
    code_object_id, kernel_id, dispatch_id, stream_id, queue_id, 'Queue ' || queue_id AS queue,
    iif(stream_id = 0, 'Default Stream', 'Stream ' || stream_id) AS stream,
    start, "end", "end" - start AS duration,
    grid_size_x AS grid_x, grid_size_y AS grid_y, grid_size_z AS grid_z,
    workgroup_size_x AS workgroup_x, workgroup_size_y AS workgroup_y, workgroup_size_z AS workgroup_z,
    launch.group_segment_size AS lds_size, launch.private_segment_size AS scratch_size,
    arch_vgpr_count AS vgpr_count, accum_vgpr_count, sgpr_count,
    symbol.group_segment_size AS static_lds_size, symbol.private_segment_size AS static_scratch_size,
    stack_id, parent_stack_id, correlation_id AS corr_id
FROM rocpd_kernel_dispatch launch
JOIN rocpd_event event ON (event.guid, event.id) = (launch.guid, launch.event_id)
JOIN rocpd_info_agent agent ON (agent.guid, agent.id) = (launch.guid, launch.agent_id)
JOIN rocpd_info_kernel_symbol symbol ON (symbol.guid, symbol.id) = (launch.guid, launch.kernel_id);

CREATE VIEW memory_copies AS
SELECT copy.id, copy.guid, 'MEMORY_COPY' AS category, copy.nid, copy.pid, tid, start, "end",
    "end" - start AS duration, name.string AS name, '' AS region_name, stream_id, queue_id,
    iif(stream_id = 0, 'Default Stream', 'Stream ' || stream_id) AS stream_name,
    'Queue ' || queue_id AS queue_name, size,
    target.name AS dst_device, target.absolute_index AS dst_agent_abs_index,
    target.logical_index AS dst_agent_log_index, target.type_index AS dst_agent_type_index,
    target.type AS dst_agent_type, dst_address,
    source.name AS src_device, source.absolute_index AS src_agent_abs_index,
    source.logical_index AS src_agent_log_index, source.type_index AS src_agent_type_index,
    source.type AS src_agent_type, src_address, stack_id, parent_stack_id, correlation_id AS corr_id
FROM rocpd_memory_copy copy
JOIN rocpd_event event ON (event.guid, event.id) = (copy.guid, copy.event_id)
JOIN rocpd_string name ON (name.guid, name.id) = (copy.guid, copy.name_id)
JOIN rocpd_info_agent target ON (target.guid, target.id) = (copy.guid, copy.dst_agent_id)
JOIN rocpd_info_agent source ON (source.guid, source.id) = (copy.guid, copy.src_agent_id);

-- Its times are in microseconds.
CREATE VIEW top_kernels AS
SELECT name, count(*) AS total_calls, sum(duration) / 1000.0 AS total_duration,
    avg(duration) / 1000.0 AS average, 100.0 * sum(duration) / sum(sum(duration)) OVER () AS percentage
FROM kernels GROUP BY name ORDER BY total_duration DESC;
