//! What each sort of fenced block must do.

use std::fs;

use serde_json::Value;

use crate::page::{Block, Page, repository};
use crate::session::{Ran, Session};

pub fn check(page: &Page) -> Result<(), String> {
    let mut reader = Reader { session: Session::start(), printed: String::new() };
    for block in &page.blocks {
        reader.check(block).map_err(|fault| format!("{}:{}: {fault}", page.name, block.line))?;
    }
    Ok(())
}

/// Someone who follows one page from the top.
struct Reader {
    session: Session,
    /// By the last block of commands.
    printed: String,
}

impl Reader {
    fn check(&mut self, block: &Block) -> Result<(), String> {
        let text = block.text.as_str();
        self.session.parse_only(!block.runs);
        match block.language.as_str() {
            "sh" => {
                self.printed = commands(text).iter().map(|command| self.succeed(command)).collect::<Result<_, _>>()?;
                Ok(())
            }
            "console" => format!("\n{text}").split("\n$ ").skip(1).try_for_each(|part| self.exchange(part, block.runs)),
            "text" => match text.lines().find(|line| block.runs && !self.printed.contains(line)) {
                Some(line) => Err(format!("the commands before it did not print: {line}")),
                None => Ok(()),
            },
            "yaml" => self.yaml(text),
            "json" => self.feed("log", text, "plimsoll quota replay -f policy log"),
            "csv" => self.feed("trace", text, "plimsoll simulate --trace trace"),
            "promql" if shipped("deploy/monitoring/alerts.yaml").contains(text.trim()) => Ok(()),
            "promql" => Err("it is not part of the alerts".into()),
            other => Err(format!("nothing tests a block of {other:?}")),
        }
    }

    fn succeed(&mut self, command: &str) -> Result<String, String> {
        let Ran { succeeded, out, errors } = self.session.run(command);
        if succeeded { Ok(out) } else { Err(format!("{command}\nfailed with:\n{errors}")) }
    }

    fn feed(&mut self, file: &str, text: &str, command: &str) -> Result<(), String> {
        self.session.write(file, text);
        self.succeed(command).map(drop)
    }

    /// A command, and what it is shown to print.
    fn exchange(&mut self, part: &str, runs: bool) -> Result<(), String> {
        let command = commands(part).remove(0);
        let shown: Vec<_> = part.trim_end().lines().skip(command.lines().count()).collect();
        if shown.is_empty() || !runs {
            return self.succeed(&command).map(drop);
        }
        let Ran { out, errors, .. } = self.session.run(&command);
        self.printed = if out.is_empty() { errors } else { out };
        let is_shown = matches(&shown, &self.printed.lines().map(str::trim_end).collect::<Vec<_>>());
        is_shown.then_some(()).ok_or_else(|| format!("{command}\nprints:\n{}", self.printed))
    }

    fn yaml(&mut self, text: &str) -> Result<(), String> {
        let value: Value = serde_saphyr::from_str(text).map_err(|error| error.to_string())?;
        let has = |key| value.get(key).is_some();
        let simulate = "plimsoll simulate -f examples/quota.yaml";
        match value["kind"].as_str() {
            Some("QuotaPolicy") => self.feed("policy", text, "plimsoll quota check -f policy"),
            Some("ConfigMap") if value["data"].get("priorities").is_some() => {
                self.feed("map", text, &format!("{simulate} --expander=priority --expander-priorities map"))
            }
            Some(kind) if plimsoll_model::Kind::ALL.iter().any(|known| known.name() == kind) => {
                self.feed("manifest", text, "plimsoll check -f manifest")
            }
            None if has("machineTypes") => {
                self.feed("catalog", text, "plimsoll plan --dump examples/dump.yaml --machine-catalog catalog")
            }
            None if has("address") => self.provider_config(text),
            None if has("image") => {
                known_keys(&value, &serde_saphyr::from_str(&shipped("deploy/values.yaml")).unwrap())
            }
            None if let Some(flags) = text.lines().find_map(|line| line.strip_prefix("# args:")) => {
                self.succeed(&format!("{simulate} {flags}")).map(drop)
            }
            _ => Err("nothing tests this sort of YAML".into()),
        }
    }

    /// The provider is opened, and the missing dump ends the command before its first call.
    fn provider_config(&mut self, text: &str) -> Result<(), String> {
        let pair = rcgen::generate_simple_self_signed(["provider".to_owned()]).unwrap();
        self.session.write("tls.key", &pair.signing_key.serialize_pem());
        ["tls.crt", "ca.crt"].iter().for_each(|file| self.session.write(file, &pair.cert.pem()));
        self.session.write("config", &text.replace("/etc/plimsoll/", ""));
        let plan = "$REAL_PLIMSOLL plan --cloud-provider=externalgrpc --cloud-config=config --dump no-such-dump";
        let errors = self.session.run(plan).errors;
        errors.contains("no-such-dump").then_some(()).ok_or(errors)
    }
}

fn shipped(file: &str) -> String {
    fs::read_to_string(repository().join(file)).unwrap()
}

/// One goes on after a backslash or a pipe, and inside single quotes.
fn commands(text: &str) -> Vec<String> {
    let (mut commands, mut command) = (Vec::new(), String::new());
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let code = line.split("  #").next().unwrap().trim_end();
        command.extend([code, "\n"]);
        if !code.ends_with(['\\', '|']) && command.matches('\'').count() % 2 == 0 {
            commands.push(std::mem::take(&mut command));
        }
    }
    commands.extend((!command.is_empty()).then_some(command));
    commands
}

fn matches(shown: &[&str], printed: &[&str]) -> bool {
    match shown.split_first() {
        None => printed.is_empty(),
        Some((&"...", rest)) => (0..=printed.len()).any(|skipped| matches(rest, &printed[skipped..])),
        Some((line, rest)) => printed.first() == Some(line) && matches(rest, &printed[1..]),
    }
}

/// An empty map takes any key, and so does `flags`.
fn known_keys(values: &Value, defaults: &Value) -> Result<(), String> {
    let Some(known) = defaults.as_object().filter(|known| !known.is_empty()) else { return Ok(()) };
    for (key, value) in values.as_object().into_iter().flatten().filter(|(key, _)| *key != "flags") {
        known_keys(value, known.get(key).ok_or_else(|| format!("the chart has no value {key}"))?)?;
    }
    Ok(())
}
