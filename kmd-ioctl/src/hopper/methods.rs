//! The classes and methods that Katydid uses. Method numbers are byte offsets.

/// Methods below this go to the channel itself, whatever their subchannel.
pub const FIRST_ENGINE_METHOD: u32 = 0x100;
/// Binds a class to the subchannel.
pub const SET_OBJECT: u32 = 0;

macro_rules! methods {
    ($($(#[$doc:meta])* $name:ident = $number:literal,)*) => {
        $($(#[$doc])* pub const $name: u32 = $number;)*
        pub const NAMES: &[(u32, &str)] = &[$(($number, stringify!($name))),*];
    };
}

/// HOPPER_CHANNEL_GPFIFO_A.
pub mod host {
    pub const CLASS: u32 = 0xc86f;
    pub const SUBCHANNEL: u32 = 0;

    methods! {
        NON_STALL_INTERRUPT = 0x20,
        SEM_ADDR_LO = 0x5c,
        SEM_ADDR_HI = 0x60,
        SEM_PAYLOAD_LO = 0x64,
        SEM_PAYLOAD_HI = 0x68,
        SEM_EXECUTE = 0x6c,
        /// Waits until every engine has finished this channel's work.
        WFI = 0x78,
    }

    /// The value of [`SEM_EXECUTE`].
    pub mod sem_execute {
        pub const OPERATION: u32 = 7;
        pub const OPERATION_RELEASE: u32 = 1;
        pub const OPERATION_ACQ_CIRC_GEQ: u32 = 3;
        pub const ACQUIRE_SWITCH_TSG: u32 = 1 << 12;
        pub const RELEASE_WFI: u32 = 1 << 20;
        pub const RELEASE_TIMESTAMP: u32 = 1 << 25;
    }
}

/// HOPPER_COMPUTE_A.
pub mod compute {
    pub const CLASS: u32 = 0xcbc0;
    pub const SUBCHANNEL: u32 = 1;

    methods! {
        WAIT_FOR_IDLE = 0x110,
        /// Waits for idle first.
        INVALIDATE_SHADER_CACHES = 0x21c,
        SET_SHADER_SHARED_MEMORY_WINDOW_A = 0x2a0,
        SET_SHADER_SHARED_MEMORY_WINDOW_B = 0x2a4,
        SEND_PCAS_A = 0x2b4,
        SEND_SIGNALING_PCAS2_B = 0x2c0,
        SET_SHADER_LOCAL_MEMORY_NON_THROTTLED_A = 0x2e4,
        SET_SHADER_LOCAL_MEMORY_NON_THROTTLED_B = 0x2e8,
        SET_SHADER_LOCAL_MEMORY_NON_THROTTLED_C = 0x2ec,
        SET_SHADER_LOCAL_MEMORY_A = 0x790,
        SET_SHADER_LOCAL_MEMORY_B = 0x794,
        SET_SHADER_LOCAL_MEMORY_WINDOW_A = 0x7b0,
        SET_SHADER_LOCAL_MEMORY_WINDOW_B = 0x7b4,
    }

    pub const PCAS_ACTION_INVALIDATE_COPY_SCHEDULE: u32 = 3;
    /// The MAX_SM_COUNT of NON_THROTTLED_C that lets every SM use private memory.
    pub const ALL_SMS: u32 = 0xff;

    /// The value of [`INVALIDATE_SHADER_CACHES`].
    pub mod invalidate {
        pub const INSTRUCTION: u32 = 1;
        pub const DATA: u32 = 1 << 4;
        pub const CONSTANT: u32 = 1 << 12;
    }
}

/// HOPPER_DMA_COPY_A.
pub mod copy {
    pub const CLASS: u32 = 0xc8b5;
    pub const SUBCHANNEL: u32 = 4;

    methods! {
        SET_SEMAPHORE_A = 0x240,
        SET_SEMAPHORE_B = 0x244,
        SET_SEMAPHORE_PAYLOAD = 0x248,
        LAUNCH_DMA = 0x300,
        OFFSET_IN_UPPER = 0x400,
        OFFSET_IN_LOWER = 0x404,
        OFFSET_OUT_UPPER = 0x408,
        OFFSET_OUT_LOWER = 0x40c,
        PITCH_IN = 0x410,
        PITCH_OUT = 0x414,
        /// In bytes, or in elements when remapping.
        LINE_LENGTH_IN = 0x418,
        LINE_COUNT = 0x41c,
        SET_REMAP_CONST_A = 0x700,
        SET_REMAP_CONST_B = 0x704,
        SET_REMAP_COMPONENTS = 0x708,
    }

    /// The value of [`LAUNCH_DMA`].
    pub mod launch_dma {
        /// Zero moves no data, and only releases the semaphore.
        pub const DATA_TRANSFER_TYPE: u32 = 3;
        /// May overlap the transfer before it.
        pub const PIPELINED: u32 = 1;
        pub const NON_PIPELINED: u32 = 2;
        pub const FLUSH_ENABLE: u32 = 1 << 2;
        pub const SEMAPHORE_TYPE: u32 = 3 << 3;
        pub const RELEASE_ONE_WORD_SEMAPHORE: u32 = 1 << 3;
        pub const RELEASE_FOUR_WORD_SEMAPHORE: u32 = 2 << 3;
        pub const SRC_MEMORY_LAYOUT_PITCH: u32 = 1 << 7;
        pub const DST_MEMORY_LAYOUT_PITCH: u32 = 1 << 8;
        pub const MULTI_LINE_ENABLE: u32 = 1 << 9;
        pub const REMAP_ENABLE: u32 = 1 << 10;
    }

    /// The value of [`SET_REMAP_COMPONENTS`]. Sizes and counts are stored less one.
    pub mod remap {
        pub const DST_X_CONST_A: u32 = 4;
        pub const DST_Y_CONST_B: u32 = 5 << 4;
        pub const COMPONENT_SIZE_SHIFT: u32 = 16;
        pub const NUM_DST_COMPONENTS_SHIFT: u32 = 24;
    }
}
