//! A checkpoint's two configs: Laya's own, and the encoder's in the spelling of transformers 4 or 5.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{encoder::Encoder, ops::Attention};

/// Laya's types of question, in the order of their ids.
pub(super) const KINDS: [&str; 3] = ["choice", "score", "noul"];

/// `rl_agent_config.json`. The defaults are those of the `laya` package.
#[derive(Deserialize, Serialize)]
pub(crate) struct Settings {
    /// Where a missing `encoder/` or `tokenizer/` is taken from.
    pub encoder: String,
    pub head_layers: u8,
    #[serde(default = "number::<512>")]
    pub max_len: usize,
    #[serde(default = "number::<192>")]
    pub head_max_len: usize,
    #[serde(default)]
    pub act_costs: Map<String, Value>,
    #[serde(default = "ones")]
    temperature: [Value; 3],
    #[serde(default)]
    temperature_by_options: Map<String, Value>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

fn number<const N: usize>() -> usize {
    N
}

fn ones() -> [Value; 3] {
    [1.0; 3].map(Value::from)
}

impl Settings {
    /// For a new head over `encoder`.
    pub fn new(encoder: String) -> Settings {
        let settings =
            json!({"encoder": encoder, "head_layers": 2, "act_costs": {"escalate": 0.5}, "amp_dtype": "bf16"});
        serde_json::from_value(settings).expect("the other fields have defaults")
    }

    pub fn check(&self) -> Result<(), String> {
        match self.rest.get("option_layout").filter(|layout| !layout.is_null() && *layout != "sequential") {
            Some(layout) => Err(format!("`option_layout` is {layout}, and only \"sequential\" is supported")),
            None => Ok(()),
        }
    }

    pub fn temperature(&self, kind: usize, options: usize) -> f32 {
        let size = ["2", "3-5", "6-10", "11+"][[2, 5, 10].partition_point(|&most| most < options)];
        let value =
            self.temperature_by_options.get(&format!("{}:{size}", KINDS[kind])).unwrap_or(&self.temperature[kind]);
        let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
        number.filter(|number| number.is_finite()).unwrap_or(1.0).clamp(0.5, 5.0) as f32
    }

    pub fn set_temperature(&mut self, kind: usize, temperature: f32) {
        self.temperature_by_options.retain(|bucket, _| !bucket.starts_with(KINDS[kind]));
        self.temperature[kind] = temperature.into();
    }
}

/// The encoder that a `config.json` describes. The defaults are ModernBERT's.
pub(super) fn encoder(config: &Value) -> Result<Encoder, String> {
    let (sliding, full) = ("sliding_attention", "full_attention");
    let fixed = [
        ("/model_type", json!("modernbert")),
        ("/hidden_activation", json!("gelu")),
        ("/attention_bias", json!(false)),
        ("/mlp_bias", json!(false)),
        ("/norm_bias", json!(false)),
        ("/rope_scaling", Value::Null),
        ("/rope_parameters/full_attention/rope_type", json!("default")),
        ("/rope_parameters/sliding_attention/rope_type", json!("default")),
    ];
    for (key, supported) in fixed {
        if let Some(found) = config.pointer(key).filter(|found| **found != supported) {
            return Err(format!("`{}` is {found}, and only {supported} is supported", &key[1..]));
        }
    }
    let size = |key: &str, default: Option<u64>| {
        let size = config.get(key).map_or(default, Value::as_u64).filter(|size| (1..1 << 24).contains(size));
        size.map(|size| size as usize).ok_or(format!("`{key}` is missing or not a size"))
    };
    let layer = |index: usize| {
        let is_full = match config["layer_types"].get(index) {
            Some(kind) if kind == full || kind == sliding => kind == full,
            Some(kind) => return Err(format!("`layer_types` holds {kind}, which is not supported")),
            None => index.is_multiple_of(size("global_attn_every_n_layers", Some(3))?),
        };
        let (kind, old_key, default) =
            if is_full { (full, "global_rope_theta", 160e3) } else { (sliding, "local_rope_theta", 10e3) };
        let theta = config["rope_parameters"][kind]["rope_theta"].as_f64().or(config[old_key].as_f64());
        let (heads, reach) = (size("num_attention_heads", None)?, size("local_attention", Some(128))? / 2);
        Ok(Attention { heads, theta: Some(theta.unwrap_or(default) as f32), reach: (!is_full).then_some(reach) })
    };
    let encoder = Encoder {
        vocabulary: size("vocab_size", None)?,
        width: size("hidden_size", None)?,
        intermediate: size("intermediate_size", None)?,
        epsilon: config["norm_eps"].as_f64().unwrap_or(1e-5),
        layers: (0..size("num_hidden_layers", None)?.min(1000)).map(layer).collect::<Result<_, _>>()?,
    };
    let divides = encoder.is_sound() && encoder.width.is_multiple_of(super::head::heads(encoder.width));
    divides.then_some(encoder).ok_or("`hidden_size` does not divide into the heads".into())
}
