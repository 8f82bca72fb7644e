//! A command of any type, with memory of its own that shows whether it ran.

use anyhow::Result;
use opencl_client::sys::{
    CL_COMMAND_BARRIER, CL_COMMAND_COPY_BUFFER, CL_COMMAND_COPY_BUFFER_RECT,
    CL_COMMAND_FILL_BUFFER, CL_COMMAND_MAP_BUFFER, CL_COMMAND_MARKER,
    CL_COMMAND_MIGRATE_MEM_OBJECTS, CL_COMMAND_NDRANGE_KERNEL, CL_COMMAND_READ_BUFFER,
    CL_COMMAND_READ_BUFFER_RECT, CL_COMMAND_TASK, CL_COMMAND_UNMAP_MEM_OBJECT,
    CL_COMMAND_WRITE_BUFFER, CL_COMMAND_WRITE_BUFFER_RECT, CL_COMPLETE, CL_MAP_READ, CL_MAP_WRITE,
};
use opencl_client::{Buffer, Event, HostMemory, Mapping, Queue, Rectangle, Waits};

use super::stage::Stage;
use crate::ladder::Outcome;

const BEFORE: u32 = 0x0b4f_04e0;
const AFTER: u32 = 0xaf7e_4af7;

/// Each type of command, numbered as `CL_EVENT_COMMAND_TYPE` gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Kind {
    Launch = CL_COMMAND_NDRANGE_KERNEL,
    Task = CL_COMMAND_TASK,
    Read = CL_COMMAND_READ_BUFFER,
    ReadRectangle = CL_COMMAND_READ_BUFFER_RECT,
    Write = CL_COMMAND_WRITE_BUFFER,
    WriteRectangle = CL_COMMAND_WRITE_BUFFER_RECT,
    Copy = CL_COMMAND_COPY_BUFFER,
    CopyRectangle = CL_COMMAND_COPY_BUFFER_RECT,
    Fill = CL_COMMAND_FILL_BUFFER,
    Map = CL_COMMAND_MAP_BUFFER,
    Unmap = CL_COMMAND_UNMAP_MEM_OBJECT,
    Migrate = CL_COMMAND_MIGRATE_MEM_OBJECTS,
    Marker = CL_COMMAND_MARKER,
    Barrier = CL_COMMAND_BARRIER,
}

impl Kind {
    /// The barrier is last, so that it holds up none of the others.
    pub const ALL: [Self; 14] = [
        Self::Launch,
        Self::Task,
        Self::Read,
        Self::ReadRectangle,
        Self::Write,
        Self::WriteRectangle,
        Self::Copy,
        Self::CopyRectangle,
        Self::Fill,
        Self::Map,
        Self::Unmap,
        Self::Migrate,
        Self::Marker,
        Self::Barrier,
    ];

    /// Whether an empty wait list means all earlier commands.
    pub fn gathers(self) -> bool {
        matches!(self, Self::Marker | Self::Barrier)
    }
}

pub struct Probe {
    pub kind: Kind,
    pub event: Event,
    destination: Destination,
}

/// What holds `BEFORE` until the command has run, and then `AFTER`.
enum Destination {
    Buffer(Buffer),
    Host(HostMemory),
    /// These two are undefined until then.
    Mapping(Mapping),
    Unmapped(Buffer),
    Nothing,
}

impl Stage {
    pub fn probe(&self, kind: Kind, queue: &Queue, waits: Waits) -> Result<Probe> {
        let (from, to) = (self.word(AFTER)?, self.word(BEFORE)?);
        let (from_host, to_host) = (
            HostMemory::holding(&[AFTER]),
            HostMemory::holding(&[BEFORE]),
        );
        let all = Rectangle {
            origin: [0; 3],
            region: [2, 2, 1],
            pitches: [2, 4],
        };
        let put = || self.program.kernel("put", &[&to, &AFTER]);
        let buffer = Destination::Buffer(to.clone());
        let (event, destination) = match kind {
            Kind::Launch => (queue.launch(&put()?, 1, waits)?, buffer),
            Kind::Task => (queue.task(&put()?, waits)?, buffer),
            Kind::Read => (
                queue.start_read(&from, 0, to_host, waits)?,
                Destination::Host(to_host),
            ),
            Kind::ReadRectangle => (
                queue.start_read_rectangle(&from, to_host, all, waits)?,
                Destination::Host(to_host),
            ),
            Kind::Write => (queue.start_write(&to, 0, from_host, waits)?, buffer),
            Kind::WriteRectangle => (
                queue.start_write_rectangle(&to, from_host, all, waits)?,
                buffer,
            ),
            Kind::Copy => (queue.copy((&from, 0), (&to, 0), 4, waits)?, buffer),
            Kind::CopyRectangle => (queue.copy_rectangle(&from, &to, all, waits)?, buffer),
            Kind::Fill => (queue.fill(&to, 0, 4, &[AFTER], waits)?, buffer),
            Kind::Map => {
                let (mapping, event) = queue.start_map(&from, CL_MAP_READ, 0, 4, waits)?;
                (event, Destination::Mapping(mapping))
            }
            Kind::Unmap => {
                let (mapping, _) = self.observer.map(&to, CL_MAP_WRITE, 0, 4, &[])?;
                mapping.store(&[AFTER]);
                (queue.unmap(mapping, waits)?, Destination::Unmapped(to))
            }
            Kind::Migrate => (queue.migrate(&from, 0, waits)?, Destination::Nothing),
            Kind::Marker => (queue.marker(waits)?, Destination::Nothing),
            Kind::Barrier => (queue.barrier(waits)?, Destination::Nothing),
        };
        Ok(Probe {
            kind,
            event,
            destination,
        })
    }

    /// One command of each type, all with the same wait list.
    pub fn probes(&self, queue: &Queue, waits: Waits) -> Result<Vec<Probe>> {
        Kind::ALL
            .into_iter()
            .map(|kind| self.probe(kind, queue, waits))
            .collect()
    }

    /// The commands are complete already, and have done their work.
    pub fn assert_ran<'a>(&self, probes: impl IntoIterator<Item = &'a Probe>) -> Outcome {
        for Probe {
            kind,
            event,
            destination,
        } in probes
        {
            assert_eq!(event.status()?, CL_COMPLETE, "{kind:?}");
            let found = match destination {
                Destination::Buffer(buffer) | Destination::Unmapped(buffer) => {
                    self.value(buffer)?
                }
                Destination::Host(memory) => memory.load()[0],
                Destination::Mapping(mapping) => mapping.load()[0],
                Destination::Nothing => continue,
            };
            assert_eq!(
                found, AFTER,
                "{kind:?} is complete, but its data is not there"
            );
        }
        Ok(())
    }

    pub fn assert_untouched<'a>(&self, probes: impl IntoIterator<Item = &'a Probe>) -> Outcome {
        for Probe {
            kind, destination, ..
        } in probes
        {
            let found = match destination {
                Destination::Buffer(buffer) => self.value(buffer)?,
                Destination::Host(memory) => memory.load()[0],
                _ => continue,
            };
            assert_eq!(found, BEFORE, "{kind:?} should not have run");
        }
        Ok(())
    }
}

pub fn events(probes: &[Probe]) -> Vec<&Event> {
    probes.iter().map(|probe| &probe.event).collect()
}
