//! Finds clang, llvm-spirv and libclc.

use std::env;
use std::hash::Hash;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

const LLVM_VERSIONS: RangeInclusive<u32> = 15..=30;
const MATH_LIBRARY: &str = "clc/spirv64-mesa3d-.spv";
const FOLDER_VARIABLE: &str = "KATYDID_FRONT_END";

/// A clang and an llvm-spirv of one LLVM version.
#[derive(Clone, Debug)]
pub struct Toolchain {
    pub version: u32,
    pub clang: PathBuf,
    pub translator: PathBuf,
    /// The folder of `opencl-c-base.h`.
    pub(super) headers: PathBuf,
    /// Shared libraries that the system's dynamic linker does not know of.
    pub(super) libraries: Option<PathBuf>,
}

impl Toolchain {
    /// `home` is the folder of `libkatydid.so`. The error says what to install.
    pub fn find(home: &Path) -> Result<Self, String> {
        if let Some(root) = private_root(home) {
            let found = Self::in_folders(&[root.join("bin")]).ok_or(format!(
                "{} has no clang-N and llvm-spirv-N of version 15 or later, with clang's \
                 headers; correct {FOLDER_VARIABLE} or unpack Katydid again",
                root.join("bin").display()
            ))?;
            let libraries = Some(root.join("lib"));
            return Ok(Self { libraries, ..found });
        }
        let mut folders = vec![PathBuf::from("/usr/bin"), "/usr/local/bin".into()];
        let path = env::var_os("PATH").unwrap_or_default();
        folders.extend(env::split_paths(&path).filter(|folder| folder.is_absolute()));
        Self::in_folders(&folders).ok_or_else(|| {
            "building OpenCL C needs clang and llvm-spirv of one version, 15 or later; on Debian \
             and Ubuntu: apt-get install clang-15 llvm-spirv-15 libclc-15"
                .into()
        })
    }

    /// libclc's SPIR-V library. The error says what to install.
    pub fn find_math_library(home: &Path) -> Result<PathBuf, String> {
        let system = ["/usr/lib", "/usr/lib64", "/usr/share"].map(PathBuf::from);
        (private_root(home).map(|root| root.join("lib")).into_iter())
            .chain(system)
            .map(|folder| folder.join(MATH_LIBRARY))
            .find(|file| file.is_file())
            .ok_or_else(|| {
                format!(
                    "maths functions need libclc's {MATH_LIBRARY}; on Debian and Ubuntu: \
                     apt-get install libclc-15"
                )
            })
    }

    /// Changes when either tool is replaced.
    pub(super) fn identity(&self) -> impl Hash {
        [&self.clang, &self.translator].map(|tool| {
            let found = tool.metadata().ok();
            (tool, found.map(|file| (file.len(), file.modified().ok())))
        })
    }

    fn in_folders(folders: &[PathBuf]) -> Option<Self> {
        (LLVM_VERSIONS.into_iter())
            .find_map(|version| folders.iter().find_map(|bin| Self::at(bin, version)))
    }

    fn at(bin: &Path, version: u32) -> Option<Self> {
        let clang = bin.join(format!("clang-{version}")).canonicalize().ok()?;
        let mut translator = bin.join(format!("llvm-spirv-{version}"));
        // Where this clang is the default one, the translator may have no version in its name.
        if !translator.is_file() && bin.join("clang").canonicalize().ok()? == clang {
            translator = bin.join("llvm-spirv");
        }
        translator.is_file().then_some(Self {
            version,
            headers: headers_of(&clang, version)?,
            clang,
            translator,
            libraries: None,
        })
    }
}

/// The folder that the user named, or else the one that came with the library.
fn private_root(home: &Path) -> Option<PathBuf> {
    match env::var_os(FOLDER_VARIABLE).filter(|folder| !folder.is_empty()) {
        Some(folder) => std::path::absolute(folder).ok(),
        None => Some(home.join("katydid")).filter(|root| root.join("bin").is_dir()),
    }
}

fn headers_of(clang: &Path, version: u32) -> Option<PathBuf> {
    let prefix = clang.parent()?.parent()?;
    let version = version.to_string();
    (["lib/clang", "lib64/clang"].iter())
        .filter_map(|folder| prefix.join(folder).read_dir().ok())
        .flatten()
        .flatten()
        .filter(|release| release.file_name().to_string_lossy().starts_with(&version))
        .map(|release| release.path().join("include"))
        .find(|headers| headers.join("opencl-c-base.h").is_file())
}
