//! A recording as one buffer, for moving it from a worker to the page. This is not a format for storage.

use super::{Recording, Tables};
use bytemuck::{CheckedBitPattern, NoUninit};

/// Bytes that this build's [`Recording::to_bytes`] did not write.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the recording is damaged")]
pub struct Damaged;

fn put<T: NoUninit>(buffer: &mut Vec<u8>, rows: &[T]) {
    buffer.extend((size_of_val(rows) as u64).to_le_bytes());
    buffer.extend_from_slice(bytemuck::cast_slice(rows));
}

fn take<T: CheckedBitPattern>(buffer: &mut &[u8]) -> Result<Vec<T>, Damaged> {
    let (length, rest) = buffer.split_first_chunk().ok_or(Damaged)?;
    let length = usize::try_from(u64::from_le_bytes(*length)).map_err(|_| Damaged)?;
    let (table, rest) = rest.split_at_checked(length).ok_or(Damaged)?;
    *buffer = rest;
    let mut rows = Vec::with_capacity(length / size_of::<T>());
    for row in table.chunks(size_of::<T>()) {
        rows.push(bytemuck::checked::try_pod_read_unaligned(row).map_err(|_| Damaged)?);
    }
    Ok(rows)
}

impl Recording {
    /// The tables end to end. Only the same build can read them back.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (tables, mut buffer) = (&self.tables, Vec::new());
        put(&mut buffer, &[tables.capacity, tables.timed.into()]);
        put(&mut buffer, &tables.steps);
        put(&mut buffer, &tables.allocations);
        put(&mut buffer, &tables.segments);
        put(&mut buffer, &tables.spans);
        put(&mut buffer, &tables.failures);
        put(&mut buffer, &tables.ops);
        put(&mut buffer, &tables.uses);
        put(&mut buffer, &tables.edges);
        put(&mut buffer, &tables.hazards);
        put(&mut buffer, &tables.deferrals);
        put(&mut buffer, &tables.manager_states);
        put(&mut buffer, &tables.solves);
        put(&mut buffer, &tables.temporaries);
        put(&mut buffer, &tables.graph_nodes);
        put(&mut buffer, &tables.node_inputs);
        put(&mut buffer, &tables.attachments);
        put(&mut buffer, &tables.holdings);
        put(&mut buffer, &tables.node_runs);
        put(&mut buffer, &tables.graph_runs);
        put(&mut buffer, &tables.named_lanes);
        put(&mut buffer, &tables.services);
        put(&mut buffer, &tables.service_events);
        put(&mut buffer, &tables.threads);
        put(&mut buffer, tables.texts.as_bytes());
        put(&mut buffer, &tables.text_ends);
        put(&mut buffer, tables.output.as_bytes());
        buffer
    }

    pub fn from_bytes(mut bytes: &[u8]) -> Result<Self, Damaged> {
        let buffer = &mut bytes;
        let [capacity, timed] = take::<u64>(buffer)?[..] else { return Err(Damaged) };
        let tables = Tables {
            capacity,
            timed: timed != 0,
            steps: take(buffer)?,
            allocations: take(buffer)?,
            segments: take(buffer)?,
            spans: take(buffer)?,
            failures: take(buffer)?,
            ops: take(buffer)?,
            uses: take(buffer)?,
            edges: take(buffer)?,
            hazards: take(buffer)?,
            deferrals: take(buffer)?,
            manager_states: take(buffer)?,
            solves: take(buffer)?,
            temporaries: take(buffer)?,
            graph_nodes: take(buffer)?,
            node_inputs: take(buffer)?,
            attachments: take(buffer)?,
            holdings: take(buffer)?,
            node_runs: take(buffer)?,
            graph_runs: take(buffer)?,
            named_lanes: take(buffer)?,
            services: take(buffer)?,
            service_events: take(buffer)?,
            threads: take(buffer)?,
            texts: String::from_utf8(take(buffer)?).map_err(|_| Damaged)?,
            text_ends: take(buffer)?,
            output: String::from_utf8(take(buffer)?).map_err(|_| Damaged)?,
        };
        if tables.steps.is_empty() { Err(Damaged) } else { Ok(Self::new(tables)) }
    }
}
