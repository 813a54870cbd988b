//! Rewrites SmolLM2's own release as the GGUF file that `llama-server` loads. llama.cpp's
//! converter would need Python and PyTorch for what is here a renaming.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};

/// The files of the release that [`convert`] reads.
pub(super) const FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];

const ALIGNMENT: usize = 32;

// The types of a setting.
const U32: u32 = 4;
const I32: u32 = 5;
const F32: u32 = 6;
const TEXT: u32 = 8;
const LIST: u32 = 9;

/// Each setting's name in GGUF and in `config.json`.
const NUMBERS: [(&str, &str); 10] = [
    ("llama.attention.head_count", "num_attention_heads"),
    ("llama.attention.head_count_kv", "num_key_value_heads"),
    ("llama.attention.layer_norm_rms_epsilon", "rms_norm_eps"),
    ("llama.block_count", "num_hidden_layers"),
    ("llama.context_length", "max_position_embeddings"),
    ("llama.embedding_length", "hidden_size"),
    ("llama.feed_forward_length", "intermediate_size"),
    ("llama.rope.freq_base", "rope_theta"),
    ("tokenizer.ggml.bos_token_id", "bos_token_id"),
    ("tokenizer.ggml.eos_token_id", "eos_token_id"),
];

const RENAMED: [(&str, &str); 12] = [
    ("model.embed_tokens", "token_embd"),
    ("model.norm", "output_norm"),
    ("model.layers", "blk"),
    ("input_layernorm", "attn_norm"),
    ("post_attention_layernorm", "ffn_norm"),
    ("self_attn.q_proj", "attn_q"),
    ("self_attn.k_proj", "attn_k"),
    ("self_attn.v_proj", "attn_v"),
    ("self_attn.o_proj", "attn_output"),
    ("mlp.gate_proj", "ffn_gate"),
    ("mlp.up_proj", "ffn_up"),
    ("mlp.down_proj", "ffn_down"),
];

#[derive(Default)]
struct Section {
    entries: u64,
    bytes: Vec<u8>,
}

impl Section {
    fn entry(&mut self, name: &str) -> &mut Self {
        self.entries += 1;
        self.text(name)
    }

    fn text(&mut self, text: &str) -> &mut Self {
        self.long(text.len()).bytes.extend(text.bytes());
        self
    }

    fn word(&mut self, word: u32) -> &mut Self {
        self.bytes.extend(word.to_le_bytes());
        self
    }

    fn long(&mut self, long: usize) -> &mut Self {
        self.bytes.extend((long as u64).to_le_bytes());
        self
    }
}

pub(super) fn convert(release: &Path, to: &Path) -> Result<()> {
    let [config, tokenizer, weights] = FILES.map(|name| fs::read(release.join(name)));
    let config: Value = serde_json::from_slice(&config?)?;
    let settings = settings(&config, &serde_json::from_slice(&tokenizer?)?);
    let settings = settings.context("the configuration or the tokenizer is not SmolLM2's")?;
    let (index, data) = tensors(&config, &weights?)?;

    let mut file = b"GGUF\x03\0\0\0".to_vec();
    file.extend(
        [index.entries, settings.entries]
            .map(u64::to_le_bytes)
            .concat(),
    );
    file.extend([settings.bytes, index.bytes].concat());
    file.resize(file.len().next_multiple_of(ALIGNMENT), 0);
    file.extend(data);
    Ok(fs::write(to, file)?)
}

fn settings(config: &Value, tokenizer: &Value) -> Option<Section> {
    let mut all = Section::default();
    all.entry("general.architecture").word(TEXT).text("llama");
    all.entry("tokenizer.ggml.model").word(TEXT).text("gpt2");
    all.entry("tokenizer.ggml.pre").word(TEXT).text("smollm");
    for (name, source) in NUMBERS {
        let number = config[source].as_f64()?;
        match source {
            "rms_norm_eps" | "rope_theta" => {
                all.entry(name).word(F32).word((number as f32).to_bits())
            }
            _ => all.entry(name).word(U32).word(number as u32),
        };
    }

    let mut vocabulary = Vec::from_iter(tokenizer["model"]["vocab"].as_object()?);
    vocabulary.sort_by_key(|(_, id)| id.as_u64());
    let tokens = Vec::from_iter(vocabulary.iter().map(|(token, _)| token.as_str()));
    let merges = tokenizer["model"]["merges"].as_array()?.iter();
    let merges = merges.map(Value::as_str).collect::<Option<_>>()?;
    for (name, texts) in [("tokens", tokens), ("merges", merges)] {
        let list = all.entry(&format!("tokenizer.ggml.{name}"));
        list.word(LIST).word(TEXT).long(texts.len());
        for text in texts {
            list.text(text);
        }
    }
    let special = tokenizer["added_tokens"].as_array()?;
    let kinds = all.entry("tokenizer.ggml.token_type");
    kinds.word(LIST).word(I32).long(vocabulary.len());
    for (_, id) in vocabulary {
        let is_control = special.iter().any(|token| token["id"] == *id);
        kinds.word(if is_control { 3 } else { 1 });
    }
    Some(all)
}

/// The index and the data, widened from bfloat16 to the floats that every processor is quick at.
fn tensors(config: &Value, file: &[u8]) -> Result<(Section, Vec<u8>)> {
    let (length, rest) = file.split_first_chunk().context("no weights")?;
    let parts = rest.split_at_checked(usize::try_from(u64::from_le_bytes(*length))?);
    let (header, weights) = parts.context("the weights are cut short")?;
    let mut header: Map<String, Value> = serde_json::from_slice(header)?;
    header.remove("__metadata__");
    let setting = |name: &str| serde_json::from_value::<usize>(config[name].clone());
    let head = setting("hidden_size")? / setting("num_attention_heads")?;

    let (mut index, mut data) = (Section::default(), Vec::new());
    for (name, tensor) in header {
        ensure!(tensor["dtype"] == "BF16", "{name} is not bfloat16");
        let name = RENAMED
            .iter()
            .fold(name, |name, (old, new)| name.replace(old, new));
        let shape: Vec<usize> = serde_json::from_value(tensor["shape"].clone())?;
        let [start, end]: [usize; 2] = serde_json::from_value(tensor["data_offsets"].clone())?;
        let values = weights
            .get(start..end)
            .context("the weights are cut short")?;

        index.entry(&name).word(u32::try_from(shape.len())?);
        for size in shape.iter().rev() {
            index.long(*size);
        }
        index.word(0).long(data.len());

        let rows = Vec::from_iter(values.chunks(2 * shape.last().context("no shape")?));
        // llama.cpp rotates neighbouring rows of a head, where the release pairs its two halves.
        let rotated = name.contains("attn_q") || name.contains("attn_k");
        for row in 0..rows.len() {
            let within = row % head;
            let paired = row - within + within / 2 + within % 2 * head / 2;
            for value in rows[if rotated { paired } else { row }].chunks(2) {
                data.extend_from_slice(&[0, 0, value[0], value[1]]);
            }
        }
        data.resize(data.len().next_multiple_of(ALIGNMENT), 0);
    }
    Ok((index, data))
}
