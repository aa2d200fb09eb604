//! The tables of a report, which text, Markdown and HTML share.

use super::summary::{interval, p_value};
use crate::bundle::Bundle;
use crate::record::{Metric, Miss};
use crate::score;
use crate::support::table::{
    ABSENT, Section, Table, decimal, dollars, grouped, out_of, percent, signed,
};
use crate::support::text::word;
use crate::verdict::{Group, PASS_METRIC, Standing};

pub fn of(bundle: &Bundle) -> Vec<Section> {
    let (findings, is_probe) = (&bundle.findings, bundle.findings.stability.is_some());
    let mut sections = vec![
        standings(bundle).brief(true),
        comparisons(bundle).brief(findings.comparisons.len() > 1),
    ];
    sections.extend(stability(bundle).map(|section| section.brief(true)));
    sections.extend((bundle.settings().attempts > 1).then(|| attempts(bundle).brief(!is_probe)));
    sections.extend(
        judgments(bundle)
            .into_iter()
            .map(|section| section.brief(true)),
    );
    sections.extend([misses(bundle), regressions(bundle)]);
    sections.push(grouped_by(
        bundle,
        "category",
        findings.groups.by_category.iter(),
    ));
    sections.push(grouped_by(
        bundle,
        "language",
        findings.groups.by_language.iter(),
    ));
    sections.push(grouped_by(
        bundle,
        "repository",
        findings.groups.by_repository.iter(),
    ));
    sections.extend([tools(bundle), metrics(bundle), unevaluable(bundle)]);
    sections.retain(|section| !section.table.rows.is_empty());
    sections
}

pub fn rate(standing: &Standing, metric: Metric) -> String {
    out_of(
        standing.metrics[&metric].fraction.sum,
        standing.metrics[&metric].fraction.rows,
    )
}

fn each(
    bundle: &Bundle,
    cells: impl Fn(&Standing) -> Vec<String>,
) -> impl Iterator<Item = Vec<String>> {
    bundle
        .findings
        .standings
        .iter()
        .map(move |standing| [vec![standing.name.clone()], cells(standing)].concat())
}

fn standings(bundle: &Bundle) -> Section {
    let rows = each(bundle, |standing| {
        let means = [
            Metric::Objective,
            Metric::AveragePrecision,
            Metric::Proximity,
        ]
        .map(|metric| decimal(standing.mean(metric)));
        let rates = [Metric::FileAccAt1, Metric::FileAccAt5].map(|metric| rate(standing, metric));
        let failures = [
            out_of(standing.server_failures() as f64, standing.cells),
            out_of(standing.tool_errors as f64, standing.tool_calls as usize),
        ];
        [
            &means[..],
            &rates,
            &[
                grouped(standing.usage.tokens()),
                dollars(standing.usage.cost_usd),
            ],
            &failures,
        ]
        .concat()
    });
    let header = [
        "contestant",
        "objective",
        "AP",
        "proximity",
        "acc@1",
        "acc@5",
        "tokens",
        "cost",
        "failed",
        "tool errors",
    ];
    let random = bundle.random_proximity().map_or(String::new(), |random| {
        format!(" Random files would score {random:.3} in proximity.")
    });
    Section::new(
        "Standings",
        format!(
            "The first is the incumbent. AP is average_precision, and acc is file_acc.{random}"
        ),
        Table::new(header, rows),
    )
}

fn comparisons(bundle: &Bundle) -> Section {
    let rows = bundle.findings.comparisons.iter().map(|c| {
        let record = format!("{}/{}/{}", c.wins, c.losses, c.ties);
        vec![
            c.challenger.clone(),
            c.mean_difference.map_or(ABSENT.into(), signed),
            interval(c),
            p_value(c),
            record,
            word(&c.decision),
        ]
    });
    let level = percent(
        bundle
            .findings
            .comparisons
            .first()
            .map(|comparison| 1.0 - comparison.alpha),
    );
    let note = format!(
        "Each challenger's objective less the incumbent's, row by row, with its {level} interval. The challengers share alpha."
    );
    Section::new(
        "Paired tests",
        note,
        Table::new(
            [
                "challenger",
                "difference",
                "interval",
                "p",
                "won/lost/tied",
                "decision",
            ],
            rows,
        ),
    )
}

fn attempts(bundle: &Bundle) -> Section {
    let most = bundle.settings().attempts as usize;
    let rows = each(bundle, |standing| {
        let passes = [
            &standing.pass_at_k[&1],
            &standing.pass_at_k[&most],
            &standing.all_attempts_pass,
        ]
        .map(|share| out_of(share.sum, share.rows));
        [
            &passes[..],
            &[standing.metrics[&Metric::Objective]
                .attempt_variance
                .map_or(ABSENT.into(), |variance| format!("{variance:.4}"))],
        ]
        .concat()
    });
    let header = [
        "contestant".into(),
        "pass@1".into(),
        format!("pass@{most}"),
        "all attempts pass".into(),
        "variance between attempts".into(),
    ];
    Section::new(
        "Attempts",
        format!("An attempt passes when {PASS_METRIC} is 1. The variance is the objective's."),
        Table::new(header, rows),
    )
}

fn stability(bundle: &Bundle) -> Option<Section> {
    let probes = bundle.findings.stability.as_ref()?;
    let rows = each(bundle, |standing| {
        let probe = &probes[&standing.name];
        let [tokens, millis] = [&probe.tokens, &probe.millis]
            .map(|spread| format!("{:.0}", spread.deviation.unwrap_or(0.0)));
        let replays = out_of(
            probe.replay.different_text as f64,
            probe.replay.calls as usize,
        );
        vec![
            percent(probe.agreement),
            decimal(probe.objective.deviation),
            tokens,
            millis,
            replays,
            probe.variation_source.into(),
            probe.advised_attempts.to_string(),
        ]
    });
    let header = [
        "contestant",
        "agreement",
        "sd score",
        "sd tokens",
        "sd ms",
        "replays differ",
        "varies by",
        "attempts advised",
    ];
    Some(Section::new(
        "Stability",
        "A replay sends the same call to a fresh server, so what differs there is the server's own doing.",
        Table::new(header, rows),
    ))
}

fn judgments(bundle: &Bundle) -> Vec<Section> {
    let Some(judged) = &bundle.judged else {
        return Vec::new();
    };
    let tallied = judged.tallied(&bundle.contestants);
    let scores = each(bundle, |s| {
        vec![
            decimal(tallied.mean_scores[&*s.name]),
            out_of(tallied.wins[&*s.name] as f64, bundle.metadata().rows.len()),
        ]
    });
    let judges = judged.judges.iter().map(|judge| {
        let (bias, model) = (
            &tallied.position_bias[&*judge.name],
            format!(
                "{}{}",
                judge.model,
                if judge.stand_in { " (stand-in)" } else { "" }
            ),
        );
        vec![
            judge.name.clone(),
            model,
            percent(bias.first_wins),
            percent(bias.consistency),
            dollars(judge.usage.cost_usd),
        ]
    });
    let note = format!(
        "Opinions of models, which never move the decision. Agreement between judges: {}.",
        percent(tallied.agreement)
    );
    vec![
        Section::new(
            "Model judgments",
            note,
            Table::new(
                [
                    "contestant",
                    "model-judged score of 10 (never moves the decision)",
                    "rows won",
                ],
                scores,
            ),
        ),
        Section::new(
            "Judges",
            "Their reasons, in judgments.json, may quote code.",
            Table::new(
                [
                    "judge",
                    "model",
                    "first answer wins",
                    "same in both orders",
                    "cost",
                ],
                judges,
            ),
        ),
    ]
}

fn misses(bundle: &Bundle) -> Section {
    let rows = each(bundle, |standing| {
        [
            Miss::NeverShown,
            Miss::PassedOver,
            Miss::CutShort,
            Miss::Unknown,
        ]
        .map(|miss| standing.misses[&miss].to_string())
        .into()
    });
    let passer = if bundle.metadata().model.is_some() {
        "passed over (the model's miss)"
    } else {
        "ranked past the tenth"
    };
    let header = [
        "contestant",
        "never shown (the server's miss)",
        passer,
        "a limit or failure came first",
        "unknown (imported)",
    ];
    Section::new("Why gold files were missed", "", Table::new(header, rows))
}

fn regressions(bundle: &Bundle) -> Section {
    let pairs = bundle.contestants[1..].iter().flat_map(|name| {
        bundle
            .findings
            .rows
            .iter()
            .filter(|row| row.regressed(name))
            .map(move |row| (name, row))
    });
    let rows = pairs.map(|(name, row)| {
        let [before, after] =
            [&bundle.contestants[0], name].map(|name| decimal(row.contestants[name].objective));
        vec![row.row.clone(), name.clone(), before, after]
    });
    Section::new(
        "Rows that regressed",
        "",
        Table::new(
            [
                "row",
                "challenger",
                "incumbent's objective",
                "its objective",
            ],
            rows,
        ),
    )
}

fn grouped_by<'a>(
    bundle: &Bundle,
    by: &str,
    groups: impl Iterator<Item = (&'a String, &'a Group)>,
) -> Section {
    let rows = groups.map(|(name, group)| {
        let scores = bundle.contestants.iter().map(|contestant| {
            let [objective, first] = [Metric::Objective, Metric::FileAccAt1]
                .map(|metric| &group.contestants[contestant][&metric]);
            format!(
                "{} ({})",
                decimal(objective.mean),
                out_of(first.sum, first.rows)
            )
        });
        [name.clone(), group.rows.to_string()]
            .into_iter()
            .chain(scores)
            .collect()
    });
    let header = [by, "rows"]
        .into_iter()
        .chain(bundle.contestants.iter().map(String::as_str));
    Section::new(
        format!("By {by}"),
        "The objective, and in brackets file_acc@1.",
        Table::new(header, rows),
    )
}

fn tools(bundle: &Bundle) -> Section {
    let used = bundle.findings.standings.iter().flat_map(|standing| {
        standing
            .tools
            .iter()
            .map(move |(tool, used)| (standing, tool, used))
    });
    let rows = used.map(|(standing, tool, used)| {
        let counts = [
            used.calls,
            used.errors,
            used.millis / used.calls.max(1),
            used.reply_tokens,
            standing.timings.prepare_ms / standing.cells as u64,
        ];
        [
            &[standing.name.clone(), tool.clone()],
            &counts.map(grouped)[..],
        ]
        .concat()
    });
    let header = [
        "contestant",
        "tool",
        "calls",
        "errors",
        "mean latency, ms",
        "reply tokens",
        "preparation a cell, ms",
    ];
    Section::new(
        "Tools",
        "Reply tokens are estimated at four bytes each. Preparation is the contestant's, and is timed apart.",
        Table::new(header, rows),
    )
}

fn metrics(bundle: &Bundle) -> Section {
    let standings = &bundle.findings.standings;
    let rows = score::metrics(bundle.metadata().scoring_version)
        .iter()
        .filter(|metric| {
            standings
                .iter()
                .any(|standing| standing.mean(**metric).is_some())
        })
        .map(|metric| {
            let cells = standings.iter().map(|standing| {
                let summary = &standing.metrics[metric];
                let range = summary.interval.map_or(String::new(), |[low, high]| {
                    format!(" ({low:.2} to {high:.2})")
                });
                let partial = if summary.coverage > 0.0 && summary.coverage < 1.0 {
                    format!(", {} rows", summary.fraction.rows)
                } else {
                    String::new()
                };
                format!("{}{range}{partial}", decimal(summary.fraction.mean))
            });
            std::iter::once(metric.to_string()).chain(cells).collect()
        });
    let header = std::iter::once("metric").chain(bundle.contestants.iter().map(String::as_str));
    Section::new(
        "All metrics",
        "Means over rows, with 95% intervals. Compare contestants by the paired test, not by these.",
        Table::new(header, rows),
    )
}

fn unevaluable(bundle: &Bundle) -> Section {
    let rows = bundle
        .metadata()
        .unevaluable
        .iter()
        .map(|row| vec![row.id.clone(), row.reason.clone()]);
    Section::new(
        "Unevaluable rows",
        "Left out for every contestant.",
        Table::new(["row", "reason"], rows),
    )
}
