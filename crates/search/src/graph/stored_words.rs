//! A file's [`Words`], as the cache keeps them.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::words::{Passage, Words};
use crate::bm25::Bag;
use locarena_base::paths;
use locarena_graph::cache::{Analysis, Source, Sources};
use locarena_graph::{Graph, Parse};

pub struct WordsOfFile<'a> {
    sources: &'a Sources,
    /// Without it, a file's definitions come from the cache.
    graph: Option<&'a Graph>,
}

impl<'a> WordsOfFile<'a> {
    pub fn new(sources: &'a Sources) -> Self {
        WordsOfFile {
            sources,
            graph: None,
        }
    }

    pub fn with_graph(self, graph: &'a Graph) -> Self {
        WordsOfFile {
            graph: Some(graph),
            ..self
        }
    }
}

impl Analysis for WordsOfFile<'_> {
    const NAME: &'static str = "words";
    type Record = Words;

    fn variant(&self, path: &str) -> Option<String> {
        paths::is_source(path).then(|| Parse.variant(path).unwrap_or_default())
    }

    fn analyse(&self, file: &Source, text: Option<&str>) -> Words {
        let text = text.unwrap_or_default();
        if let Some(graph) = self.graph
            && let Some(id) = graph.id(&file.path)
        {
            return Words::of(text, &graph.file(id).facts.definitions);
        }
        let facts = self.sources.record(&Parse, file);
        Words::of(text, &facts.definitions)
    }
}

/// These two must list every field of the type that they stand for, which the compiler checks.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Words")]
struct StoredWords {
    passages: Vec<Passage>,
    body: Bag,
    pairs: Bag,
    names: Bag,
    phrases: Bag,
    branching: f32,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Passage")]
struct StoredPassage {
    symbol: Option<u32>,
    text: Bag,
    code: Bag,
}

macro_rules! store_as {
    ($own:ty, $stored:ty) => {
        impl Serialize for $own {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                <$stored>::serialize(self, serializer)
            }
        }

        impl<'de> Deserialize<'de> for $own {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <$stored>::deserialize(deserializer)
            }
        }
    };
}

store_as!(Words, StoredWords);
store_as!(Passage, StoredPassage);
