//! Finds the GPUs that this process can reach, and says why it cannot use the rest.
//!
//! No GPU's node is opened until its [`Card`] is: that could wake a GPU which is not ours.

mod machine;
mod visible;

use std::sync::Arc;

pub use machine::{Access, Machine, Slot};

use crate::{Device, PciAddress, nouveau, nvidia};

/// What a search for GPUs found.
#[derive(Default)]
pub struct Discovery {
    pub devices: Vec<Arc<dyn Device>>,
    /// One message for each Hopper that is there but cannot be used, saying what to do.
    pub problems: Vec<String>,
    /// One message for each GPU that is not ours to use. Nothing need be wrong.
    pub left_alone: Vec<String>,
}

/// Why a GPU is no device.
#[derive(Clone, Debug)]
pub enum Unused {
    Problem(String),
    LeftAlone(String),
}

type Opener = Box<dyn FnOnce() -> Result<Arc<dyn Device>, Unused>>;

/// An NVIDIA GPU that the process is shown. It counts in `CUDA_VISIBLE_DEVICES`, Hopper or not.
pub struct Card {
    pub pci: PciAddress,
    /// If it can be had without opening the GPU.
    pub uuid: Option<[u8; 16]>,
    pub open: Opener,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelDriver {
    Nouveau,
    Nvidia,
}

/// GPUs, not yet opened.
#[derive(Default)]
pub struct Survey {
    pub cards: Vec<Card>,
    pub unused: Vec<(PciAddress, Unused)>,
}

/// A list of GPUs in the form of `CUDA_VISIBLE_DEVICES`, and the variable that gave it.
#[derive(Clone, Copy)]
pub struct Visible<'a> {
    pub variable: &'a str,
    pub list: &'a str,
}

impl Survey {
    pub fn of(machine: &Machine, drivers: &[KernelDriver]) -> Self {
        let slots = machine.nvidia_gpus();
        let mut survey = Self::default();
        for slot in &slots {
            match slot.driver.as_deref() {
                Some("nouveau" | "nvidia") => {}
                _ if !slot.is_hopper() => survey.unused.push((slot.pci, not_a_hopper(slot.model))),
                Some(other) => survey.unused.push((
                    slot.pci,
                    Unused::LeftAlone(format!(
                        "it is bound to {other}; Katydid needs nouveau or NVIDIA's open kernel module"
                    )),
                )),
                None => survey.unused.push((
                    slot.pci,
                    Unused::Problem(format!(
                        "no kernel driver has taken this Hopper. Load NVIDIA's open kernel module or nouveau; {}",
                        nouveau::what_is_lacking(machine)
                    )),
                )),
            }
        }
        for driver in drivers {
            match driver {
                KernelDriver::Nouveau => nouveau::survey(machine, &slots, &mut survey),
                KernelDriver::Nvidia => nvidia::survey(machine, &slots, &mut survey),
            }
        }
        // A sandbox's sysfs may show no driver for a card that NVIDIA's module lists.
        let is_card = |pci| survey.cards.iter().any(|card| card.pci == pci);
        survey.unused.retain(|(pci, _)| !is_card(*pci));
        survey
    }

    /// Opens all the cards in PCI order, or else those that are `visible`, in the list's order.
    pub fn open(mut self, visible: Option<Visible>) -> Discovery {
        self.cards.sort_by_key(|card| card.pci);
        let chosen = match visible {
            None => Vec::from_iter(0..self.cards.len()),
            Some(visible) => {
                if visible::names_uuids(visible.list) {
                    self.cards = self.cards.into_iter().map(Card::identified).collect();
                }
                let uuids = Vec::from_iter(self.cards.iter().map(|card| card.uuid));
                visible::choose(visible.list, &uuids)
            }
        };
        let mut cards = Vec::from_iter(self.cards.into_iter().map(Some));
        let mut found = Discovery::default();
        for card in chosen.into_iter().filter_map(|index| cards[index].take()) {
            match (card.open)() {
                Ok(device) => found.devices.push(device),
                Err(why) => self.unused.push((card.pci, why)),
            }
        }
        if let Some(Visible { variable, list }) = visible {
            let why = format!("{variable} is {list:?}, which hides it");
            let hidden = cards.iter().flatten();
            (self.unused).extend(hidden.map(|card| (card.pci, Unused::LeftAlone(why.clone()))));
        }
        self.unused.sort_by_key(|(pci, _)| *pci);
        for (pci, why) in self.unused {
            match why {
                Unused::Problem(why) => found.problems.push(format!("GPU at {pci}: {why}")),
                Unused::LeftAlone(why) => found.left_alone.push(format!("GPU at {pci}: {why}")),
            }
        }
        found
    }
}

impl Card {
    pub fn opened(device: Arc<dyn Device>) -> Self {
        Self {
            pci: device.info().pci,
            uuid: Some(device.info().uuid),
            open: Box::new(|| Ok(device)),
        }
    }

    pub(crate) fn unusable(pci: PciAddress, uuid: Option<[u8; 16]>, why: Unused) -> Self {
        let open = Box::new(|| Err(why));
        Self { pci, uuid, open }
    }

    fn identified(self) -> Self {
        if self.uuid.is_some() {
            return self;
        }
        (self.open)().map_or_else(|why| Self::unusable(self.pci, None, why), Self::opened)
    }
}

pub(crate) fn not_a_hopper(model: u16) -> Unused {
    Unused::LeftAlone(format!(
        "10de:{model:04x} is not a Hopper (H100, H200), and Katydid drives no other"
    ))
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::rc::Rc;

    use super::*;

    /// The buses of the cards that `list` has opened, in order.
    fn opened(list: Option<&str>) -> Vec<u8> {
        let log = Rc::new(RefCell::new(Vec::new()));
        let cards = [0x9b, 0x18, 0x3a].map(|bus| {
            let log = log.clone();
            Card {
                pci: PciAddress {
                    bus,
                    ..PciAddress::default()
                },
                uuid: Some([bus; 16]),
                open: Box::new(move || {
                    log.borrow_mut().push(bus);
                    Err(not_a_hopper(0x20b0))
                }),
            }
        });
        let survey = Survey {
            cards: cards.into(),
            unused: Vec::new(),
        };
        let variable = "CUDA_VISIBLE_DEVICES";
        let found = survey.open(list.map(|list| Visible { variable, list }));
        assert_eq!(found.left_alone.len(), 3, "each is accounted for");
        log.take()
    }

    #[test]
    fn a_hidden_card_is_never_opened() {
        assert_eq!(opened(None), [0x18, 0x3a, 0x9b]);
        assert_eq!(opened(Some("2,0")), [0x9b, 0x18]);
        assert_eq!(opened(Some("GPU-3a3a")), [0x3a]);
        assert_eq!(opened(Some("")), []);
    }
}
