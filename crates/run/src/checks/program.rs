//! `self-test`: runs this very binary through each capability, in a folder that is then removed.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Checks, Status};
use locarena_base::files;
use locarena_model::stand_in::StandIn;

pub struct Bench {
    folder: tempfile::TempDir,
    model: StandIn,
}

impl Bench {
    pub async fn open() -> Result<Bench> {
        Ok(Bench {
            folder: tempfile::tempdir()?,
            model: StandIn::start().await?,
        })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Runs locarena, and returns its JSON if it ends with the `expected` exit code.
    fn run(&self, arguments: &[&str], expected: i32) -> Result<Value> {
        let output = Command::new(std::env::current_exe()?)
            .arg("--json")
            .args(arguments)
            .current_dir(self.folder.path())
            .stdin(Stdio::null())
            .env("LOCARENA_CACHE", self.path("cache"))
            .env_remove("LOCARENA_SKIP_COST_APPROVAL")
            .output()?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.code() == Some(expected),
            "`{}` ended with {}, not {expected}: {stderr}",
            arguments.join(" "),
            output.status
        );
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    /// Writes `<name>.toml`: `graph` against `incumbent` on the embedded rows.
    fn round(&self, name: &str, incumbent: &str, more: &str) -> Result<String> {
        let file = format!("{name}.toml");
        let more = more.replace("MODEL", &self.model_keys());
        let manifest = format!(
            "concurrency = 1\ndataset.embedded = true\nincumbent.use = \"{incumbent}\"\nchallenger.use = \"graph\"\n{more}"
        );
        files::write(&self.path(&file), manifest)?;
        Ok(file)
    }

    fn model_keys(&self) -> String {
        format!(
            "base_url = \"{}\", model = \"stand-in\", stand_in = true, max_output_tokens = 300, price = {{ input = 1.0, output = 1.0 }}",
            self.model.url
        )
    }

    fn bundle_of(&self, arguments: &[&str]) -> Result<String> {
        let report = self.run(arguments, 0)?;
        let bundle = report["bundle"]
            .as_str()
            .context("the run named no bundle")?;
        Ok(bundle.to_string())
    }
}

fn mean(report: &Value, contestant: &str, metric: &str) -> f64 {
    report["contestants"][contestant]["metrics"][metric]["mean"]
        .as_f64()
        .unwrap_or(0.0)
}

fn finds_gold(report: &Value) -> Result<String> {
    let hit_rates = ["text", "graph"].map(|contestant| mean(report, contestant, "file_hit@5"));
    ensure!(
        hit_rates.iter().all(|rate| *rate > 0.5),
        "the built-in servers found too little: {hit_rates:?}"
    );
    Ok(format!(
        "both built-in servers find most gold files of {} synthetic rows",
        report["rows"]
    ))
}

pub fn pipeline(bench: &Bench) -> Result<String> {
    finds_gold(&bench.run(&["demo"], 0)?)
}

pub fn graph(bench: &Bench) -> Result<String> {
    let sources = [
        ("a.py", "import b"),
        ("b.py", ""),
        ("A.java", "package p; class A extends B {}"),
        ("B.kt", "package p\nopen class B\n"),
        ("main.rs", "mod b;"),
        ("b.rs", ""),
        ("a.go", "package p\nfunc A() { B() }"),
        ("b.go", "package p\nfunc B() {}"),
        ("a.js", "import './b'"),
        ("b.ts", ""),
        ("a.c", "#include \"b.h\""),
        ("b.h", ""),
        ("a.cpp", "#include <b.hpp>"),
        ("b.hpp", ""),
        ("A.cs", "class A : B {}"),
        ("B.cs", "class B {}"),
        ("a.rb", "require_relative 'b'"),
        ("b.rb", ""),
        ("A.php", "<?php class A extends B {}"),
        ("B.php", "<?php class B {}"),
    ];
    for (name, text) in sources {
        files::write(&bench.path("code").join(name), text)?;
    }
    let edges = bench.run(&["graph", "code", "--edges"], 0)?["edges"].to_string();
    let unjoined = sources
        .chunks(2)
        .find(|pair| !edges.contains(&format!("\"{}\",\"{}\"", pair[0].0, pair[1].0)));
    ensure!(unjoined.is_none(), "an edge is missing: {unjoined:?}");
    Ok(
        "Python, Java, Kotlin, Rust, Go, JavaScript, TypeScript, C, C++, C#, Ruby and PHP resolve"
            .into(),
    )
}

pub fn validation(bench: &Bench) -> Result<String> {
    let bundle = bench.bundle_of(&["demo", "--out", "tampered"])?;
    bench.run(&["validate-bundle", &bundle], 0)?;
    let evidence = bench.path(&bundle).join("evidence.jsonl");
    let sealed = std::fs::read_to_string(&evidence)?;
    let edited = sealed.replacen("\"mrr\":1.0", "\"mrr\":0.5", 1);
    files::write(&evidence, edited)?;
    bench.run(&["validate-bundle", &bundle], 1)?;
    Ok("a sealed bundle passes, and an edited one fails".into())
}

pub fn reports(bench: &Bench) -> Result<String> {
    let check_label = |file: &str| -> Result<()> {
        let content = std::fs::read_to_string(bench.path(file))?;
        ensure!(
            content.contains("synthetic rows"),
            "{file} doesn't label the rows"
        );
        Ok(())
    };
    let round = bench.round("plain", "text", "")?;
    let bundle = bench.bundle_of(&["run", &round])?;
    for extension in ["txt", "md", "html", "csv", "xml", "json"] {
        let file = format!("report.{extension}");
        bench.run(&["report", &bundle, "--output", &file], 0)?;
        check_label(&file)?;
    }
    bench.run(&["leaderboard", "--output", "board.md"], 0)?;
    check_label("board.md")?;
    Ok("six formats and the leaderboard render, and label the rows as synthetic".into())
}

pub fn model_loop(bench: &Bench) -> Result<String> {
    let round = bench.round("model", "text", "evaluator = { MODEL }")?;
    bench.run(&["run", &round], 1)?;
    bench.run(&["approve-cost", &round], 0)?;
    let report = bench.run(&["run", &round], 0)?;
    let finding = finds_gold(&report)?;
    Ok(format!("refused until approved; then {finding}"))
}

pub fn cap_and_resume(bench: &Bench) -> Result<String> {
    let capped = |usd: f64| {
        let settings = format!("evaluator = {{ MODEL }}\nbudget.max_usd = {usd}");
        bench.round("capped/round", "text", &settings)
    };
    // An estimate would block a run that is bound to reach its cap.
    files::write(&bench.path("capped/.env"), "LOCARENA_SKIP_COST_APPROVAL=1")?;
    bench.run(&["run", &capped(0.02)?], 3)?;
    let report = bench.run(&["run", &capped(5.0)?], 0)?;
    ensure!(
        report["spend"]["total"]["requests"] == report["usage"]["requests"],
        "a request was paid for twice"
    );
    Ok("a run stops at its cap, and resumes without paying twice".into())
}

pub fn judging(bench: &Bench) -> Result<String> {
    let round = bench.round("judged", "text", "judges = [{ MODEL }]")?;
    let bundle = bench.bundle_of(&["run", &round, "--rows", "2"])?;
    bench.run(&["approve-cost", &round, "--mode", "judge"], 0)?;
    let judged = bench.bundle_of(&["judge", &bundle, "--round", &round])?;
    let judgments = bench.path(&judged).join("judgments.json");
    ensure!(judgments.is_file(), "the new bundle has no judgments");
    Ok("judgments are sealed in a new bundle".into())
}

pub fn probe(bench: &Bench) -> Result<String> {
    let round = bench.round("probe", "text", "")?;
    let report = bench.run(&["stability-probe", &round, "-n", "2"], 0)?;
    ensure!(
        report["stability"]["graph"]["server_deterministic"] == true,
        "the graph server answered one call in two ways"
    );
    Ok("the same calls get the same replies".into())
}

pub fn sequential(bench: &Bench) -> Result<String> {
    let round = bench.round("sequential", "no-tools", "decision.sequential = true")?;
    let report = bench.run(&["run", &round, "--require-promotion"], 0)?;
    let stop = report["comparisons"]["graph"]["sequential"]["stopped_at"]
        .as_u64()
        .context("it didn't stop")?;
    Ok(format!(
        "a server is promoted over none after {stop} synthetic rows"
    ))
}

pub fn shards(bench: &Bench) -> Result<String> {
    let round = bench.round("sharded", "text", "")?;
    for shard in ["1/2", "2/2"] {
        bench.run(&["run", &round, "--shard", shard], 0)?;
    }
    let merged = bench.run(&["merge", &round], 0)?;
    let whole = bench.run(&["run", &round], 0)?;
    ensure!(
        merged["comparisons"] == whole["comparisons"],
        "the merged verdict differs from one machine's"
    );
    Ok("two shards give one machine's verdict".into())
}

fn model_provider(bench: &Bench, round: &Path) -> Result<String> {
    let round = std::path::absolute(round)?;
    let report = bench.run(&["live-smoke", &round.to_string_lossy()], 0)?;
    let model = report["model"]["name"]
        .as_str()
        .context("that round has no model")?;
    Ok(format!("{model} answered the round's live-smoke"))
}

/// What lies outside this machine.
pub fn services(bench: &Bench, round: Option<&Path>, checks: &mut Checks) {
    match round {
        Some(round) => checks.add("model provider", model_provider(bench, round)),
        None => checks.note(
            "model provider",
            Status::Skipped,
            "unverified; `--round ROUND` tries that round's model on one row",
        ),
    }
    checks.note(
        "hub and git remotes",
        Status::Skipped,
        "unverified, since this test uses no network; `locarena real-lca-smoke` tries both",
    );
}
