//! A tiny Llama model with zeroes for weights, in the GGUF format.

const WIDTH: u64 = 256;
const HIDDEN: u64 = 512;
const WORDS: u64 = 512;
const LAYERS: u64 = 4;
const HEADS: u64 = 4;

const VERSION: u32 = 3;
const ALIGNMENT: usize = 32;
// The types of a setting.
const INTEGER: u32 = 4;
const FLOAT: u32 = 6;
const TEXT: u32 = 8;
// The types of a tensor's elements.
const F32: u32 = 0;
const F16: u32 = 1;

const TEXTS: [(&str, &str); 2] = [
    ("general.architecture", "llama"),
    ("tokenizer.ggml.model", "none"),
];
const INTEGERS: [(&str, u64); 8] = [
    ("llama.context_length", 1024),
    ("llama.embedding_length", WIDTH),
    ("llama.block_count", LAYERS),
    ("llama.feed_forward_length", HIDDEN),
    ("llama.attention.head_count", HEADS),
    ("llama.attention.head_count_kv", HEADS),
    ("llama.vocab_size", WORDS),
    ("llama.rope.dimension_count", WIDTH / HEADS),
];
const FLOATS: [(&str, f32); 1] = [("llama.attention.layer_norm_rms_epsilon", 1e-5)];

/// The names and shapes of the model's own tensors, and of each layer's.
const MODEL_TENSORS: [(&str, &[u64]); 3] = [
    ("token_embd", &[WIDTH, WORDS]),
    ("output_norm", &[WIDTH]),
    ("output", &[WIDTH, WORDS]),
];
const LAYER_TENSORS: [(&str, &[u64]); 9] = [
    ("attn_q", &[WIDTH, WIDTH]),
    ("attn_k", &[WIDTH, WIDTH]),
    ("attn_v", &[WIDTH, WIDTH]),
    ("attn_output", &[WIDTH, WIDTH]),
    ("attn_norm", &[WIDTH]),
    ("ffn_norm", &[WIDTH]),
    ("ffn_gate", &[WIDTH, HIDDEN]),
    ("ffn_up", &[WIDTH, HIDDEN]),
    ("ffn_down", &[HIDDEN, WIDTH]),
];

/// The file up to its weights.
struct Header {
    bytes: Vec<u8>,
    /// How many bytes of weights the tensors so far have.
    weights_len: u64,
}

impl Header {
    fn u32(&mut self, value: u32) {
        self.bytes.extend(value.to_le_bytes());
    }

    fn u64(&mut self, value: u64) {
        self.bytes.extend(value.to_le_bytes());
    }

    fn text(&mut self, text: &str) {
        self.u64(text.len() as u64);
        self.bytes.extend(text.as_bytes());
    }

    fn key(&mut self, key: &str, kind: u32) {
        self.text(key);
        self.u32(kind);
    }

    fn tensor(&mut self, name: &str, shape: &[u64]) {
        let is_matrix = shape.len() == 2;
        self.text(&format!("{name}.weight"));
        self.u32(shape.len() as u32);
        for size in shape {
            self.u64(*size);
        }
        self.u32(if is_matrix { F16 } else { F32 });
        self.u64(self.weights_len);

        let element_len = if is_matrix { 2 } else { 4 };
        self.weights_len += shape.iter().product::<u64>() * element_len;
    }
}

pub fn model() -> Vec<u8> {
    let mut header = Header {
        bytes: b"GGUF".into(),
        weights_len: 0,
    };
    header.u32(VERSION);
    header.u64(MODEL_TENSORS.len() as u64 + LAYERS * LAYER_TENSORS.len() as u64);
    header.u64((TEXTS.len() + INTEGERS.len() + FLOATS.len()) as u64);

    for (key, value) in TEXTS {
        header.key(key, TEXT);
        header.text(value);
    }
    for (key, value) in INTEGERS {
        header.key(key, INTEGER);
        header.u32(value as u32);
    }
    for (key, value) in FLOATS {
        header.key(key, FLOAT);
        header.u32(value.to_bits());
    }

    for (name, shape) in MODEL_TENSORS {
        header.tensor(name, shape);
    }
    for layer in 0..LAYERS {
        for (name, shape) in LAYER_TENSORS {
            header.tensor(&format!("blk.{layer}.{name}"), shape);
        }
    }

    let mut file = header.bytes;
    let weights_start = file.len().next_multiple_of(ALIGNMENT);
    file.resize(weights_start + header.weights_len as usize, 0);
    file
}
