//! Loading, saving and exporting, in the format that a file's name stands for.

use std::path::Path;

use swingup_core::{Error, Result};

use super::{Policy, file};

/// The extensions of formats in which other libraries keep models.
const OTHER_FORMATS: [&str; 13] = [
    "pt", "pth", "pkl", "pickle", "zip", "npy", "npz", "h5", "keras", "pb", "tflite", "gguf",
    "json",
];

pub(crate) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

fn is_export(path: &Path) -> bool {
    has_extension(path, "onnx") || has_extension(path, "h")
}

impl Policy {
    /// Reads a policy file. Loading never runs code, and a damaged file is refused.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let read = match file::read(path) {
            Err(Error::Format(_)) if is_export(path) => Err(Error::Format(
                "an ONNX model or a C header is for other runtimes; Swingup loads the .safetensors file of a policy".into(),
            )),
            read => read,
        };
        read.map_err(Error::in_file(path))
    }

    /// Writes a policy file, atomically. A name that ends in `.onnx` or `.h` is [exported](Self::export)
    /// instead, and one that promises another format, such as `.pt`, is refused.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        if is_export(path) {
            return self.export(path);
        }
        if let Some(other) = OTHER_FORMATS.iter().find(|other| has_extension(path, other)) {
            return Err(Error::in_file(path)(Error::Invalid(format!(
                "a policy cannot be saved as a .{other} file; end the name in .safetensors for a \
                 policy file, in .onnx for an ONNX model, or in .h for a C header"
            ))));
        }
        file::write(self, path)
    }

    /// Writes the greedy policy for use without Swingup, atomically, in the format that the name's
    /// suffix stands for: `.onnx` for an ONNX model, or `.h` for a C99 header.
    ///
    /// The header of `policy.h` defines `policy_act`, which takes and gives the same numbers as
    /// [`act`](Self::act). It holds a single agent that has no convolutions.
    pub fn export(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let problem = if has_extension(path, "h") {
            return crate::c::export(self, path);
        } else if has_extension(path, "onnx") {
            #[cfg(feature = "onnx")]
            return self.export_onnx(path);
            #[cfg(not(feature = "onnx"))]
            "an ONNX model needs the `onnx` feature of swingup-nn"
        } else {
            "its name must end in .onnx for an ONNX model, or in .h for a C header"
        };
        Err(Error::in_file(path)(Error::Invalid(problem.into())))
    }
}
