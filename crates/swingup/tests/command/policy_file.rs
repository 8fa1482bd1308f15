//! Takes a policy file apart as `docs/formats.md` describes it, and puts it together again.

use serde_json::{Map, Value};

#[derive(Clone)]
pub struct PolicyFile {
    /// The entry of each tensor in the safetensors header.
    pub tensors: Map<String, Value>,
    /// Its version, checksum and description.
    pub envelope: Value,
    pub data: Vec<u8>,
}

impl PolicyFile {
    pub fn parse(bytes: &[u8]) -> Self {
        let (len, rest) = bytes.split_first_chunk().unwrap();
        let (header, data) = rest.split_at(u64::from_le_bytes(*len) as usize);
        let mut tensors: Map<_, _> = serde_json::from_slice(header).unwrap();
        let metadata = tensors.remove("__metadata__").unwrap();
        let envelope = serde_json::from_str(metadata["swingup"].as_str().unwrap()).unwrap();
        tensors.sort_keys();
        Self { tensors, envelope, data: data.to_vec() }
    }

    /// The file, with a checksum that is right for whatever it now holds.
    pub fn sealed(mut self) -> Vec<u8> {
        let mut sum = crc32fast::Hasher::new();
        sum.update(self.envelope["description"].to_string().as_bytes());
        for tensor in self.tensors.values() {
            let [start, end] =
                [0, 1].map(|i| tensor["data_offsets"][i].as_u64().unwrap_or(0) as usize);
            sum.update(self.data.get(start..end).unwrap_or_default());
        }
        self.envelope["checksum"] = sum.finalize().into();
        let metadata = serde_json::json!({ "swingup": self.envelope.to_string() });
        self.tensors.insert("__metadata__".into(), metadata);
        safetensors(&self.tensors.into(), &self.data)
    }
}

pub fn safetensors(header: &Value, data: &[u8]) -> Vec<u8> {
    let header = header.to_string();
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat()
}
