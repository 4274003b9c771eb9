//! A tiny Llama model with zeroes for weights, in the GGUF format.

const WIDTH: u64 = 256;
const HIDDEN: u64 = 512;
const WORDS: u64 = 512;
const LAYERS: u64 = 4;

fn text(out: &mut Vec<u8>, text: &str) {
    out.extend((text.len() as u64).to_le_bytes());
    out.extend(text.as_bytes());
}

pub fn model() -> Vec<u8> {
    let mut tensors = vec![
        ("token_embd".to_string(), vec![WIDTH, WORDS]),
        ("output_norm".into(), vec![WIDTH]),
        ("output".into(), vec![WIDTH, WORDS]),
    ];
    for layer in 0..LAYERS {
        let square =
            ["attn_q", "attn_k", "attn_v", "attn_output"].map(|name| (name, vec![WIDTH, WIDTH]));
        let rest = [
            ("attn_norm", vec![WIDTH]),
            ("ffn_norm", vec![WIDTH]),
            ("ffn_gate", vec![WIDTH, HIDDEN]),
            ("ffn_up", vec![WIDTH, HIDDEN]),
            ("ffn_down", vec![HIDDEN, WIDTH]),
        ];
        tensors.extend(
            square
                .into_iter()
                .chain(rest)
                .map(|(name, shape)| (format!("blk.{layer}.{name}"), shape)),
        );
    }
    let numbers = [
        ("context_length", 1024),
        ("embedding_length", WIDTH),
        ("block_count", LAYERS),
        ("feed_forward_length", HIDDEN),
        ("attention.head_count", 4),
        ("attention.head_count_kv", 4),
        ("vocab_size", WORDS),
        ("rope.dimension_count", WIDTH / 4),
    ];
    let mut out = [
        &b"GGUF"[..],
        &3u32.to_le_bytes(),
        &(tensors.len() as u64).to_le_bytes(),
        &(numbers.len() as u64 + 3).to_le_bytes(),
    ]
    .concat();
    for (key, value) in [
        ("general.architecture", "llama"),
        ("tokenizer.ggml.model", "none"),
    ] {
        text(&mut out, key);
        out.extend(8u32.to_le_bytes());
        text(&mut out, value);
    }
    let epsilon = ("attention.layer_norm_rms_epsilon", 6, 1e-5f32.to_bits());
    for (key, kind, bits) in numbers
        .into_iter()
        .map(|(key, value)| (key, 4u32, value as u32))
        .chain([epsilon])
    {
        text(&mut out, &format!("llama.{key}"));
        out.extend([kind, bits].into_iter().flat_map(u32::to_le_bytes));
    }
    let mut offset = 0;
    for (name, shape) in tensors {
        // Vectors are f32, and matrices f16.
        let is_half = shape.len() == 2;
        text(&mut out, &format!("{name}.weight"));
        out.extend((shape.len() as u32).to_le_bytes());
        out.extend(shape.iter().flat_map(|size| size.to_le_bytes()));
        out.extend(u32::from(is_half).to_le_bytes());
        out.extend(u64::to_le_bytes(offset));
        offset += shape.iter().product::<u64>() * if is_half { 2 } else { 4 };
    }
    out.resize(out.len().next_multiple_of(32) + offset as usize, 0);
    out
}
