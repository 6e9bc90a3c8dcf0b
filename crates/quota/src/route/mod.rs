//! From a request to its costs and dimensions.

mod template;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use self::template::{Template, normalize, segments};
use crate::error::quoted;
use crate::{Costs, Dimensions, Error, Name};

const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
const ANY: &str = "*";

/// Each route is filed under the rarest text that a path must hold to fit it, so a request tries few of them.
#[derive(Debug, Default)]
pub(crate) struct Routes {
    all: Vec<Route>,
    by_segment: HashMap<String, Vec<usize>>,
    /// Those with nothing but wildcards.
    unfiled: Vec<usize>,
}

#[derive(Debug)]
pub(crate) struct Route {
    pub costs: Costs,
    /// `None` for any.
    method: Option<&'static str>,
    path: Template,
    headers: Vec<HeaderRule>,
}

#[derive(Debug)]
struct HeaderRule {
    name: String,
    /// As it was written.
    pattern: String,
    /// If the header is a query string, the parameter that holds the value.
    parameter: Option<String>,
    value: Template,
}

impl Route {
    /// From text such as `POST /v1/projects/{project}/things`.
    pub fn http(costs: Costs, text: &str) -> Result<Self, String> {
        let words: Vec<_> = text.split_whitespace().collect();
        let (&[method, path], true) = (&words[..], words.last().is_some_and(|path| path.starts_with('/'))) else {
            return Err("expected a method and a path, such as \"GET /v1/projects/{project}\"".to_owned());
        };
        let known = METHODS.into_iter().find(|known| known.eq_ignore_ascii_case(method));
        if known.is_none() && method != ANY {
            return Err(format!("unknown method {method:?}; expected * or one of {}", METHODS.join(", ")));
        }
        Ok(Self { costs, method: known, path: Template::parse(path)?, headers: Vec::new() })
    }

    /// From text such as `package.Service/Method`.
    pub fn grpc(costs: Costs, text: &str) -> Result<Self, String> {
        if text.trim_start_matches('/').split('/').count() != 2 {
            return Err("expected package.Service/Method".to_owned());
        }
        Ok(Self { costs, method: Some("POST"), path: Template::parse(text)?, headers: Vec::new() })
    }

    pub fn with_headers(self, headers: &BTreeMap<String, String>) -> Result<Self, String> {
        let rule = |(name, pattern): (&String, &String)| {
            let (parameter, value) = pattern.split_once('=').map_or((None, &**pattern), |(a, b)| (Some(a.into()), b));
            let (name, pattern) = (name.to_ascii_lowercase(), pattern.clone());
            Ok::<_, String>(HeaderRule { name, pattern, parameter, value: Template::parse(value)? })
        };
        Ok(Self { headers: headers.iter().map(rule).collect::<Result<_, _>>()?, ..self })
    }

    pub fn dimensions(&self) -> impl Iterator<Item = &Name> {
        self.path.dimensions().chain(self.headers.iter().flat_map(|header| header.value.dimensions()))
    }

    fn fits(&self, method: &str, path: &str) -> bool {
        self.method.is_none_or(|own| own.eq_ignore_ascii_case(method)) && self.path.matches(path)
    }
}

impl Routes {
    pub fn new(all: Vec<Route>) -> Self {
        let mut uses = HashMap::<&String, usize>::new();
        all.iter()
            .flat_map(|route| route.path.literals())
            .flatten()
            .for_each(|text| *uses.entry(text).or_default() += 1);
        let (mut by_segment, mut unfiled) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for (position, route) in all.iter().enumerate() {
            match route.path.literals().min_by_key(|choices| choices.iter().map(|text| uses[text]).max()) {
                Some(choices) => {
                    choices.iter().for_each(|text| by_segment.entry(text.clone()).or_default().push(position));
                }
                None => unfiled.push(position),
            }
        }
        Self { all, by_segment, unfiled }
    }

    /// The first that fits.
    pub fn find(&self, method: &str, path: &str) -> Option<&Route> {
        let filed = segments(path).filter_map(|segment| self.by_segment.get(segment));
        let first_in = |positions: &Vec<usize>| positions.iter().copied().find(|&at| self.all[at].fits(method, path));
        filed.chain([&self.unfiled]).filter_map(first_in).min().map(|position| &self.all[position])
    }

    /// Headers play no part in choosing the route, so leaving one out cannot lead to a cheaper one.
    pub fn resolve<'a>(
        &self,
        method: &str,
        target: &str,
        header: impl Fn(&str) -> Option<&'a str>,
    ) -> Result<(&Route, Dimensions), Error> {
        let path = normalize(target)?;
        let unrouted = || {
            Error::NotFound(format!(
                "no route matches {}",
                quoted(&format!("{method} /{}", path.trim_start_matches('/')))
            ))
        };
        let route = self.find(method, &path).ok_or_else(unrouted)?;
        let mut dimensions = Dimensions::new();
        route.path.capture(&path, &mut dimensions);
        for rule in &route.headers {
            let HeaderRule { name, pattern, value: template, .. } = rule;
            let value = header(name).and_then(|text| rule.value_in(text));
            let unfit = || Error::Invalid(format!("the call needs one {name} header of the form {pattern}"));
            template.capture(&value.ok_or_else(unfit)?, &mut dimensions);
        }
        Ok((route, dimensions))
    }
}

impl HeaderRule {
    /// `None` unless exactly one value fits.
    fn value_in<'a>(&self, text: &'a str) -> Option<Cow<'a, str>> {
        let Some(wanted) = &self.parameter else { return self.value.matches(text).then_some(text.into()) };
        let mut fitting = form_urlencoded::parse(text.as_bytes())
            .filter(|(name, value)| (wanted == ANY || name == wanted) && self.value.matches(value));
        fitting.next().filter(|_| fitting.next().is_none()).map(|(_, value)| value)
    }
}

#[cfg(test)]
mod tests {
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

    use super::*;

    /// Segments of a template, each with all the `PARTS` that it takes.
    const SEGMENTS: [(&str, &[&str]); 6] = [
        ("a", &["a"]),
        ("b", &["b"]),
        ("(a|c)", &["a", "c"]),
        ("(a|b):do", &["a:do"]),
        ("*", &PARTS),
        ("{name}:do", &["a:do"]),
    ];
    const PARTS: [&str; 4] = ["a", "b", "c", "a:do"];

    fn some<T: Copy>(rng: &mut ChaCha8Rng, of: &[T]) -> Vec<T> {
        (0..rng.random_range(0..4)).map(|_| *of.choose(rng).unwrap()).collect()
    }

    #[test]
    fn any_spelling_of_a_path_takes_the_first_route_that_fits() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for _ in 0..200 {
            let templates: Vec<_> = (0..8).map(|_| (some(&mut rng, &SEGMENTS), rng.random_bool(0.2))).collect();
            let route = |((segments, open_ended), position): (&(Vec<(&str, _)>, bool), u64)| {
                let texts: Vec<_> = segments.iter().map(|(text, _)| *text).chain(open_ended.then_some("**")).collect();
                Route::http([("position".into(), position)].into(), &format!("GET /{}", texts.join("/"))).unwrap()
            };
            let routes = Routes::new(templates.iter().zip(0..).map(route).collect());
            for _ in 0..20 {
                let parts = some(&mut rng, &PARTS);
                let expected = templates.iter().position(|(segments, open_ended)| {
                    (segments.len() == parts.len() || (*open_ended && segments.len() < parts.len()))
                        && segments.iter().zip(&parts).all(|((_, takes), part)| takes.contains(part))
                });
                let slash = ["/", "//", "/./", "/b/../", "%2F"].choose(&mut rng).unwrap();
                let target = format!("/{}?a/b", parts.join(slash).replace('c', "%63"));
                let found = routes.resolve("get", &target, |_| None).ok();
                assert_eq!(
                    found.map(|(route, _)| route.costs["position"] as usize),
                    expected,
                    "{target} {templates:?}"
                );
            }
        }
    }
}
