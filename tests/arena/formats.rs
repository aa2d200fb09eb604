//! Rows and predictions as other programs write them.

use std::io::Write;

use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{WriterProperties, WriterVersion};
use serde_json::{Value, json};

use crate::support::{World, fake, http, mean};

fn swe_row(id: &str, report: &str) -> Value {
    json!({
        "instance_id": id,
        "repo": "o/n",
        "base_commit": "abcdef0",
        "problem_statement": report,
        "patch": "--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-a\n+b\n",
    })
}

fn digest(world: &World, content: impl AsRef<[u8]>) -> Value {
    world.write("rows", content);
    world.json("validate-dataset rows")["digest"].clone()
}

#[test]
fn what_python_writes_gives_the_same_rows() {
    let world = World::new();
    let report = "NaN in \"total\"\n\nIt fails";
    let row = swe_row("x", report);
    let clean = digest(&world, row.to_string());

    let odd =
        r#"{"score": NaN, "created_at": NaN, "range": [-Infinity, Infinity], "hint": "\ud83d","#;
    let with_constants = row.to_string().replacen('{', odd, 1);
    assert_eq!(digest(&world, &with_constants), clean);
    assert_eq!(digest(&world, format!("[{with_constants}]")), clean);

    let mut zipped = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    zipped.write_all(with_constants.as_bytes()).unwrap();
    let zipped = zipped.finish().unwrap();
    assert_eq!(digest(&world, &zipped), clean);
    world.write("cut.gz", &zipped[..30]);
    world
        .run("validate-dataset cut.gz")
        .exits(2)
        .says("damaged gzip");
    world.write("rows.zst", b"\x28\xB5\x2F\xFD, as Zstandard begins");
    world
        .run("validate-dataset rows.zst")
        .exits(2)
        .says("unpack it");

    let mut twice = row.clone();
    twice["problem_statement"] = json!(report).to_string().into();
    twice["patch"] = row["patch"].to_string().into();
    assert_eq!(digest(&world, twice.to_string()), clean);
}

#[test]
fn a_deep_nest_in_a_field_is_a_bad_row_among_the_others() {
    let world = World::new();
    let deep = "[".repeat(50_000) + &"]".repeat(50_000);
    let mut rows = ["x", "y", "z"].map(|id| swe_row(id, "It fails"));
    rows[0]["gold_files"] = deep.into();
    rows[1]["gold_context"] = "{a: /* } */".repeat(50_000).into();
    rows[2]["edit_functions"] = json!(["total"]);
    world.save_rows(&rows);
    world
        .run("validate-dataset rows.jsonl")
        .exits(2)
        .says("rows.jsonl:1: `gold_files` must be a list of text, such as")
        .says("rows.jsonl:2: `gold_context` must be a list of lines, such as")
        .says("rows.jsonl:3: `edit_functions` must list symbols such as");
}

#[test]
fn parquet_with_large_pages_gives_the_same_rows_however_it_is_packed() {
    let world = World::new();
    let rows: Vec<Value> = (0..36)
        .map(|at| {
            let line = format!("{at}: é {}\n", "fails ".repeat(at + 20));
            let lines = if at % 10 == 0 {
                0
            } else {
                200_000 / line.len()
            };
            swe_row(&format!("row-{at}"), &(line.repeat(lines) + "Short"))
        })
        .collect();
    let clean = digest(&world, json!(rows).to_string());
    for (codec, version) in [
        (Compression::UNCOMPRESSED, WriterVersion::PARQUET_1_0),
        (Compression::SNAPPY, WriterVersion::PARQUET_1_0),
        (Compression::SNAPPY, WriterVersion::PARQUET_2_0),
        (Compression::LZ4, WriterVersion::PARQUET_1_0),
        (Compression::LZ4_RAW, WriterVersion::PARQUET_1_0),
        (
            Compression::GZIP(Default::default()),
            WriterVersion::PARQUET_1_0,
        ),
        (
            Compression::BROTLI(Default::default()),
            WriterVersion::PARQUET_1_0,
        ),
        (
            Compression::ZSTD(Default::default()),
            WriterVersion::PARQUET_1_0,
        ),
    ] {
        // A large dictionary, and then large pages without one, as pyarrow writes long texts.
        let properties = WriterProperties::builder()
            .set_compression(codec)
            .set_writer_version(version)
            .set_write_batch_size(15)
            .set_dictionary_page_size_limit(2_300_000)
            .set_data_page_size_limit(2_300_000);
        let file = http::parquet_with(&rows, properties.build());
        assert_eq!(digest(&world, file), clean, "{codec} {version:?}");
    }
    for encoding in [
        Encoding::DELTA_BYTE_ARRAY,
        Encoding::DELTA_LENGTH_BYTE_ARRAY,
    ] {
        let properties = WriterProperties::builder()
            .set_dictionary_enabled(false)
            .set_encoding(encoding)
            .set_data_page_size_limit(10_000_000);
        let file = http::parquet_with(&rows, properties.build());
        assert_eq!(digest(&world, file), clean, "{encoding}");
    }
}

#[test]
fn locagents_lists_of_lists_and_a_counter_beside_the_id_are_scored() {
    let world = World::new();
    let answers = [
        json!({"id": 0, "instance_id": "row-0", "found_files": [["src/a.py"]], "found_entities": [[]]}),
        json!({"id": 1, "instance_id": "row-1", "found_files": [[]]}),
    ];
    world.write("answers.json", json!(answers).to_string());
    let theirs = "predictions = \"answers.json\"";
    let report = world.round("", &fake(""), theirs).play();
    assert_eq!(mean(&report, "b", "mrr"), 0.5);

    // Two files that were joined count from 0 twice.
    let mut joined = answers;
    joined[1]["id"] = 0.into();
    world.write("answers.json", json!(joined).to_string());
    let report = world.round("", &fake(""), theirs).play();
    assert_eq!(mean(&report, "b", "mrr"), 0.5);

    joined[1] = json!({"id": 1, "instance_id": "row-0", "found_files": []});
    world.write("answers.json", json!(joined).to_string());
    world
        .run("validate round.toml")
        .exits(2)
        .says("row 2: the id `row-0` is already used");
}

#[test]
fn a_bundles_evidence_gives_the_answers_of_one_contestant() {
    let world = World::new();
    world.rows(&["", "b:src/far.py"]);
    let first = world.plain_round("attempts = 2").play();
    assert_eq!(mean(&first, "b", "mrr"), 0.5);
    let evidence = format!("{}/evidence.jsonl", first["bundle"].as_str().unwrap());
    let by_name = format!("predictions = \"{evidence}\"\n");
    let of = |name: &str| format!("{by_name}predictions_of = \"{name}\"");

    let again = world.round("", &of("b"), &by_name).play();
    for name in ["a", "b"] {
        assert_eq!(mean(&again, name, "mrr"), 0.5);
    }
    let cell = world.cells(&again, "a").remove(0);
    assert_eq!(cell["symbols"], Value::Null);
    assert_eq!(cell["spans"], Value::Null);
    world
        .round("", &of("c"), &by_name)
        .run("validate round.toml")
        .exits(2)
        .says("Known: a, b");
}

#[test]
fn a_comma_after_an_arrays_last_row_loses_no_row() {
    let world = World::new();
    let [one, two] = ["one", "two"].map(|id| world.row(id, "").to_string());
    let validate = |text: String| {
        world.write("rows.json", text);
        world.run("validate-dataset rows.json")
    };
    validate(format!("[\n{one},\n{two},\n]\n"))
        .exits(0)
        .says("2 rows");
    let broken_row = one.replace("\"]", "\",]");
    for unreadable in [
        format!("[{one},] [{two}]"),
        format!("[{broken_row}, {two}]"),
    ] {
        validate(unreadable).exits(2).says("not a JSON array");
    }
}
