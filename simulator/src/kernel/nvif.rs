//! The NVIF ioctl: class objects and the device object.

use bytemuck::Pod;
use kmd_ioctl::ChannelKind;
use kmd_ioctl::nouveau::{nvif, uapi};
use nix::errno::Errno;

use super::identity::{PRODUCT_NAME, VIDEO_MEMORY, copy_text};
use super::{State, forbid, require};

const FAMILY_HOPPER: u8 = 0x0f;
/// 2D, inline-to-memory and 3D are listed as on the chip, and cannot be made.
const GRAPHICS_CLASSES: [u32; 5] = [
    0x902d,
    0xa140,
    0xcb97,
    nvif::CLASS_COMPUTE,
    nvif::CLASS_COPY,
];

pub enum Object {
    Device,
    Engine { channel: u32, class: u32 },
}

fn read<T: Pod>(bytes: &[u8]) -> nix::Result<T> {
    bytemuck::try_pod_read_unaligned(bytes).map_err(|_| Errno::EINVAL)
}

fn read_prefix<T: Pod>(bytes: &[u8]) -> nix::Result<T> {
    read(bytes.get(..size_of::<T>()).ok_or(Errno::EINVAL)?)
}

impl State {
    pub(super) fn nvif(&mut self, message: &mut [u8]) -> nix::Result<()> {
        let header: nvif::Header = read_prefix(message)?;
        require(header.version == 0, Errno::EINVAL)?;
        let channel = header.token as u32;
        match (header.kind, header.route) {
            (nvif::TYPE_SCLASS, nvif::ROUTE_CHANNEL) => self.list_classes(channel, message),
            (nvif::TYPE_NEW, nvif::ROUTE_CHANNEL) => {
                self.new_engine_object(channel, read(message)?)
            }
            (nvif::TYPE_NEW, nvif::ROUTE_OBJECT) => {
                let new: nvif::New = read(message)?;
                require(
                    header.object == 0 && new.class == nvif::CLASS_DEVICE,
                    Errno::EINVAL,
                )?;
                self.add_object(&new, Object::Device)
            }
            (nvif::TYPE_MTHD, nvif::ROUTE_OBJECT) => self.describe_device(message),
            (nvif::TYPE_DEL, nvif::ROUTE_OBJECT) => {
                if let Some(Object::Engine { channel, class }) = self
                    .nvif_objects
                    .remove(&read::<nvif::Header>(message)?.object)
                {
                    self.set_class(channel, class, false);
                }
                Ok(())
            }
            _ => Err(Errno::EINVAL),
        }
    }

    fn classes_of(&self, channel: u32) -> nix::Result<&'static [u32]> {
        Ok(
            match self.channels.get(&channel).ok_or(Errno::EINVAL)?.kind {
                ChannelKind::Compute => &GRAPHICS_CLASSES,
                ChannelKind::Copy => &[nvif::CLASS_COPY],
            },
        )
    }

    fn list_classes(&self, channel: u32, message: &mut [u8]) -> nix::Result<()> {
        let mut list: nvif::ClassList = read_prefix(message)?;
        let (head, room) = message.split_at_mut(size_of::<nvif::ClassList>());
        require(
            list.version == 0 && room.len() == usize::from(list.count) * size_of::<nvif::Class>(),
            Errno::EINVAL,
        )?;
        let classes = self.classes_of(channel)?;
        for (entry, &class) in room.chunks_exact_mut(size_of::<nvif::Class>()).zip(classes) {
            entry.copy_from_slice(bytemuck::bytes_of(&nvif::Class {
                class,
                min_version: -1,
                max_version: 0,
            }));
        }
        list.count = classes.len() as u8;
        head.copy_from_slice(bytemuck::bytes_of(&list));
        Ok(())
    }

    fn new_engine_object(&mut self, channel: u32, new: nvif::New) -> nix::Result<()> {
        let class = new.class;
        require(self.classes_of(channel)?.contains(&class), Errno::EINVAL)?;
        if !matches!(class, nvif::CLASS_COMPUTE | nvif::CLASS_COPY) {
            return Err(forbid(format_args!(
                "class {class:#x}, which is not simulated"
            )));
        }
        self.add_object(&new, Object::Engine { channel, class })?;
        self.set_class(channel, class, true);
        Ok(())
    }

    fn add_object(&mut self, new: &nvif::New, object: Object) -> nix::Result<()> {
        require(new.version == 0, Errno::EINVAL)?;
        require(!self.nvif_objects.contains_key(&new.object), Errno::EEXIST)?;
        self.nvif_objects.insert(new.object, object);
        Ok(())
    }

    fn set_class(&mut self, channel: u32, class: u32, exists: bool) {
        match self.channels.get_mut(&channel) {
            Some(channel) if class == nvif::CLASS_COMPUTE => channel.classes.compute = exists,
            Some(channel) => channel.classes.copy = exists,
            None => {}
        }
    }

    fn describe_device(&self, message: &mut [u8]) -> nix::Result<()> {
        let mut info: nvif::DeviceInfo = read(message)?;
        let is_device = matches!(
            self.nvif_objects.get(&info.header.object),
            Some(Object::Device)
        );
        require(
            is_device && [info.method_version, info.method, info.version] == [0; 3],
            Errno::EINVAL,
        )?;
        info.chipset = uapi::CHIPSET_GH100 as u16;
        info.family = FAMILY_HOPPER;
        (info.ram_size, info.ram_user) = (VIDEO_MEMORY, VIDEO_MEMORY);
        copy_text("GH100", &mut info.chip);
        copy_text(PRODUCT_NAME, &mut info.name);
        message.copy_from_slice(bytemuck::bytes_of(&info));
        Ok(())
    }
}
