//! A model's price, and the one place where tokens become money.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// USD per million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// For input that is read from the provider's prompt cache. Default: `input`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cached_input: Option<f64>,
    /// For input that is written to that cache. Default: `input`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<f64>,
}

/// Tokens by how they are billed. An estimate's counts need not be whole.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tokens {
    /// All of it, with `cached_input` and `cache_write`.
    pub input: f64,
    pub cached_input: f64,
    pub cache_write: f64,
    pub output: f64,
}

impl Tokens {
    pub fn uncached(input: f64, output: f64) -> Tokens {
        Tokens {
            input,
            output,
            ..Tokens::default()
        }
    }
}

impl Price {
    pub const FREE: Price = Price {
        input: 0.0,
        output: 0.0,
        cached_input: None,
        cache_write: None,
    };

    pub fn usd(self, tokens: Tokens) -> f64 {
        let mut plain_input = tokens.input;
        let mut for_cache = 0.0;
        if let Some(price) = self.cached_input {
            plain_input -= tokens.cached_input;
            for_cache += tokens.cached_input * price;
        }
        if let Some(price) = self.cache_write {
            plain_input -= tokens.cache_write;
            for_cache += tokens.cache_write * price;
        }
        (plain_input.max(0.0) * self.input + for_cache + tokens.output * self.output) / 1e6
    }

    /// The most that these tokens cost, whatever the cache does with them.
    pub fn most_usd(self, input_tokens: f64, output_tokens: f64) -> f64 {
        let for_cache = [self.cached_input, self.cache_write].into_iter().flatten();
        let dearest = Price {
            input: for_cache.fold(self.input, f64::max),
            ..self
        };
        dearest.usd(Tokens::uncached(input_tokens, output_tokens))
    }

    pub fn is_free(self) -> bool {
        self.most_usd(1.0, 1.0) == 0.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: Price = Price {
        input: 2.0,
        output: 10.0,
        ..Price::FREE
    };
    const TOKENS: Tokens = Tokens {
        input: 10e6,
        cached_input: 6e6,
        cache_write: 3e6,
        output: 1e6,
    };

    #[test]
    fn cached_tokens_cost_their_own_price_or_else_that_of_input() {
        assert_eq!(PLAIN.usd(TOKENS), 30.0);
        let mut price = PLAIN;
        price.cached_input = Some(0.5);
        assert_eq!(price.usd(TOKENS), 21.0);
        price.cache_write = Some(3.0);
        assert_eq!(price.usd(TOKENS), 24.0);
    }

    #[test]
    fn the_worst_case_takes_the_dearest_input_price() {
        let mut price = PLAIN;
        price.cached_input = Some(0.5);
        assert_eq!(price.most_usd(10e6, 1e6), 30.0);
        price.cache_write = Some(3.0);
        assert_eq!(price.most_usd(10e6, 1e6), 40.0);
    }

    #[test]
    fn a_model_is_free_only_if_its_cache_is_too() {
        let mut price = Price::FREE;
        price.cached_input = Some(0.0);
        assert!(price.is_free());
        price.cache_write = Some(1.0);
        assert!(!price.is_free());
    }
}
