//! The data-loss gate: what a tool's call may carry in and out.

mod strings;

use std::collections::BTreeMap;
use std::ops::Range;

use bailiwick_audit::{Action, Screening};
use bailiwick_config::Config;
use bailiwick_guard::sensitive;
use bailiwick_inference::SpanClassifier;
use bailiwick_issuers::Purview;
use bailiwick_model::api::{GateAnswer, GateFinding, ToolCall};
use bailiwick_model::directory::{CallPart, DataLoss, GateMode, GateVerdict};
use bailiwick_model::{Limits, Name, Result, json};
use serde_json::Value;

use crate::call::Call;
use crate::{Caller, Service};

/// What a provider's failure is reported as. No rule can let it through.
const UNCHECKED: Name = Name::literal("unchecked");

/// The outside services that also judge a call.
pub(crate) struct Providers {
    classifier: Option<SpanClassifier>,
    purview: Option<Purview>,
}

impl Providers {
    pub fn new(config: &Config) -> Result<Self> {
        Ok(Self {
            classifier: config.data_loss.as_ref().map(SpanClassifier::new),
            purview: config.purview.as_ref().map(Purview::new).transpose()?,
        })
    }
}

/// For each string of a value, in order, what was found in it.
type Spans = Vec<Vec<(Name, Range<usize>)>>;

/// One call on its way through the gate.
struct Judging<'a> {
    policy: &'a DataLoss,
    tool: &'a str,
    findings: BTreeMap<(CallPart, Name), (usize, GateVerdict)>,
}

impl Service {
    pub fn gate(
        &self,
        caller: &Caller,
        ToolCall { tool, mut arguments, mut output }: ToolCall,
    ) -> Result<GateAnswer> {
        self.call(caller, Action::Gate, |call| {
            let policy = call.tenant.directory().settings().data_loss;
            let mut judging = Judging { policy: &policy, tool: &tool, findings: BTreeMap::new() };
            for (part, field, value) in [
                (CallPart::Arguments, "arguments", &mut arguments),
                (CallPart::Output, "output", &mut output),
            ] {
                if let Some(value) = value.as_mut().filter(|_| policy.mode != GateMode::Off) {
                    Limits::check(field, json::depth(value), self.limits.nesting, "levels")?;
                    judging.judge(call, part, value);
                }
            }
            let finding = |((part, kind), (count, verdict))| GateFinding { kind, part, count, verdict };
            let findings: Vec<_> = judging.findings.into_iter().map(finding).collect();
            let strictest = findings
                .iter()
                .map(|finding| finding.verdict)
                .max()
                .filter(|_| policy.mode == GateMode::Enforce);
            let verdict = strictest.unwrap_or(GateVerdict::Allow);
            call.event.gate = Some(Box::new(Screening {
                tool: loggable(&tool),
                mode: policy.mode,
                verdict,
                findings: findings.clone(),
            }));
            let redacted = |value: Option<Value>| value.filter(|_| verdict == GateVerdict::Redact);
            let message = (verdict == GateVerdict::Block).then(|| message(&findings));
            Ok(GateAnswer {
                verdict,
                findings,
                arguments: redacted(arguments),
                output: redacted(output),
                message,
            })
        })
    }
}

impl Judging<'_> {
    /// Notes what is in a value, and scrubs from it what is to be redacted.
    fn judge(&mut self, call: &Call, part: CallPart, value: &mut Value) {
        let providers = &call.service.providers;
        let (mut spans, mut texts) = (Spans::new(), Vec::new());
        let purview =
            providers.purview.as_ref().filter(|purview| Some(&purview.tenant) == call.tenant.name.as_ref());
        strings::rewrite(value, &mut |name, text| {
            let found = sensitive::scan_member(name, text).into_iter();
            spans.push(found.map(|finding| (Name::literal(finding.kind.name()), finding.span)).collect());
            texts.extend((providers.classifier.is_some() || purview.is_some()).then(|| text.to_owned()));
            None
        });
        let classified =
            providers.classifier.as_ref().map_or(Ok(Spans::new()), |classifier| classifier.spans(&texts));
        let labelled = purview
            .map_or(Ok(Vec::new()), |purview| purview.labels(&strings::objects(value), &texts, call.now));
        for error in [classified.as_ref().err(), labelled.as_ref().err()].into_iter().flatten() {
            tracing::warn!(%error, "a tool's call could not be checked");
            self.findings.insert((part, UNCHECKED), (1, GateVerdict::Block));
        }
        spans.iter_mut().zip(classified.unwrap_or_default()).for_each(|(own, more)| own.extend(more));
        for label in labelled.unwrap_or_default() {
            // A label is on a whole file, so there is no span to scrub.
            let (_, verdict) = self.note(part, label);
            *verdict = if *verdict == GateVerdict::Allow { GateVerdict::Allow } else { GateVerdict::Block };
        }
        spans.iter_mut().for_each(|found| {
            found.retain(|(kind, _)| self.note(part, kind.clone()).1 == GateVerdict::Redact)
        });
        if spans.iter().any(|found| !found.is_empty()) {
            let mut spans = spans.into_iter();
            strings::rewrite(value, &mut |_, text| scrubbed(text, spans.next()?));
        }
    }

    fn note(&mut self, part: CallPart, kind: Name) -> &mut (usize, GateVerdict) {
        let verdict = self.policy.verdict(self.tool, &kind, part);
        let noted = self.findings.entry((part, kind)).or_insert((0, verdict));
        noted.0 += 1;
        noted
    }
}

fn scrubbed(text: &str, mut spans: Vec<(Name, Range<usize>)>) -> Option<String> {
    spans.sort_by_key(|(_, span)| span.start);
    let (mut scrubbed, mut done) = (String::new(), 0);
    for (kind, span) in &spans {
        if let Some(between) = text.get(done..span.start) {
            scrubbed.extend([between, "[REDACTED:", kind, "]"]);
        }
        done = done.max(span.end);
    }
    (!spans.is_empty()).then(|| scrubbed + text.get(done..).unwrap_or_default())
}

fn message(findings: &[GateFinding]) -> String {
    let blocking: Vec<_> = findings.iter().filter(|finding| finding.verdict == GateVerdict::Block).collect();
    let ran = blocking.iter().all(|finding| finding.part == CallPart::Output);
    let outcome = if ran {
        "The tool ran, but the data-loss policy withheld its output"
    } else {
        "The data-loss policy blocked this call"
    };
    if blocking.iter().all(|finding| finding.kind == UNCHECKED) {
        return format!("{outcome}, because it could not be checked. Tell the user; it may work later.");
    }
    let kinds: Vec<_> =
        blocking.iter().filter(|finding| finding.kind != UNCHECKED).map(|finding| &*finding.kind).collect();
    format!(
        "{outcome}, because it holds: {}. Do not try to get that through another way; tell the user.",
        kinds.join(", ")
    )
}

/// The caller chooses the name, and the trail must hold no content: so only what MCP allows as a tool's name.
fn loggable(tool: &Name) -> Option<Name> {
    let is_name =
        tool.len() <= 128 && tool.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-./".contains(&byte));
    (is_name && sensitive::scan(tool).is_empty()).then(|| tool.clone())
}
