//! Who may ask, and who may adjust.

use std::collections::HashMap;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderMap, header};
use plimsoll_quota::Name;
use ring::digest::{SHA256, digest};

use crate::failure::{Code, Failure};
use crate::{Fault, files};

const MIN_LENGTH: usize = 16;
/// For gateways, which pass on their own clients' `Authorization`.
const TOKEN_HEADER: &str = "x-quota-token";

struct Token {
    owner: Name,
    secret: String,
}

/// By the digest of the secret, so that the time of a look-up tells nothing of it.
type Owners = HashMap<Vec<u8>, Name>;

pub struct Tokens {
    /// With none, anyone may ask.
    callers: Owners,
    admins: Owners,
}

impl Tokens {
    pub fn read(callers: Option<&Path>, admins: Option<&Path>) -> Result<Self, Fault> {
        let read = |path: Option<&Path>| {
            // Of two lines with one token, the first names its owner.
            let tokens = path.map_or(Ok(Vec::new()), read_file)?.into_iter().rev();
            Ok::<Owners, Fault>(tokens.map(|token| (digest_of(token.secret.as_bytes()), token.owner)).collect())
        };
        let tokens = Self { callers: read(callers)?, admins: read(admins)? };
        if tokens.callers.keys().any(|caller| tokens.admins.contains_key(caller)) {
            return Err("a caller's token is also an admin's; give each its own".into());
        }
        Ok(tokens)
    }

    pub fn allow_caller(&self, headers: &HeaderMap) -> Result<(), Failure> {
        let known = |digest| self.callers.contains_key(&digest) || self.admins.contains_key(&digest);
        if self.callers.is_empty() || presented(headers).as_deref().map(digest_of).is_some_and(known) {
            return Ok(());
        }
        Err(Failure::new(Code::Unauthenticated, "the quota service needs a valid token"))
    }

    /// Gives the admin's name.
    pub fn allow_admin(&self, headers: &HeaderMap) -> Result<Name, Failure> {
        let cause = if self.admins.is_empty() { ", and the service has no --admin-token-file" } else { "" };
        let admin = presented(headers).and_then(|secret| self.admins.get(&digest_of(&secret)));
        let refusal = || Failure::new(Code::PermissionDenied, format!("adjusting needs an admin token{cause}"));
        admin.cloned().ok_or_else(refusal)
    }
}

fn digest_of(secret: &[u8]) -> Vec<u8> {
    digest(&SHA256, secret).as_ref().to_vec()
}

/// A browser sends the token as a password.
fn presented(headers: &HeaderMap) -> Option<Vec<u8>> {
    if let Some(token) = headers.get(TOKEN_HEADER) {
        return Some(token.as_bytes().to_vec());
    }
    let (scheme, credentials) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("basic") {
        let pair = String::from_utf8(BASE64_STANDARD.decode(credentials).ok()?).ok()?;
        return Some(pair.split_once(':')?.1.into());
    }
    scheme.eq_ignore_ascii_case("bearer").then(|| credentials.trim().into())
}

/// For a client: the one token in a file.
pub fn read_token(path: &Path) -> Result<String, Fault> {
    match <[_; 1]>::try_from(read_file(path)?) {
        Ok([token]) => Ok(token.secret),
        Err(tokens) => Err(format!("{}: expected one token, found {}", path.display(), tokens.len()).into()),
    }
}

fn read_file(path: &Path) -> Result<Vec<Token>, Fault> {
    let source = files::read(path)?;
    let mut tokens = Vec::new();
    for (line, number) in source.text.lines().zip(1..) {
        let fault = |cause: &str| format!("{}:{number}: {cause}", source.name).into();
        let words: Vec<_> = line.split_whitespace().take_while(|word| !word.starts_with('#')).collect();
        let (owner, secret) = match words[..] {
            [] => continue,
            [secret] => ("admin", secret),
            [owner, secret] => (owner, secret),
            _ => return Err(fault("expected TOKEN, or NAME TOKEN")),
        };
        if secret.len() < MIN_LENGTH || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(fault(&format!(
                "a token is {MIN_LENGTH} or more ASCII characters; try `openssl rand -hex 24`"
            )));
        }
        tokens.push(Token { owner: owner.into(), secret: secret.to_owned() });
    }
    if tokens.is_empty() { Err(format!("{}: there is no token in it", source.name).into()) } else { Ok(tokens) }
}
