//! A client for the service's own API.

use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use http::{Method, Request, header};
use http_body_util::{BodyExt, Full};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use plimsoll_api::with_causes;
use plimsoll_quota::{Adjustment, AdjustmentRequest, Usage};
use rustls::{ClientConfig, RootCertStore};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::Fault;
use crate::api::History;
use crate::tls::{provider, read_certificates};

const PATIENCE: Duration = Duration::from_secs(40);

pub struct Client {
    http: legacy::Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    server: String,
    token: Option<String>,
}

impl Client {
    /// With no `authority` file, an https server must be one that the system trusts.
    pub fn new(server: &str, token: Option<String>, authority: Option<&Path>) -> Result<Self, Fault> {
        let builder = match (authority, server.split_once("://")) {
            (None, Some(("https", _))) => HttpsConnectorBuilder::new().with_provider_and_native_roots(provider())?,
            (_, Some(("http" | "https", _))) => {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(authority.map(read_certificates).transpose()?.unwrap_or_default());
                let config =
                    ClientConfig::builder_with_provider(provider().into()).with_safe_default_protocol_versions()?;
                HttpsConnectorBuilder::new().with_tls_config(config.with_root_certificates(roots).with_no_client_auth())
            }
            _ => return Err(format!("the server {server:?} does not start with http:// or https://").into()),
        };
        let http = legacy::Client::builder(TokioExecutor::new()).build(builder.https_or_http().enable_http1().build());
        Ok(Self { http, server: server.trim_end_matches('/').to_owned(), token })
    }

    /// The fullest rows, and how many there are in all.
    pub async fn usage(&self, consumer: Option<&str>) -> Result<(Vec<Usage>, usize), Fault> {
        let mut answer: Value = self.list("/v1/usage", consumer).await?;
        Ok((serde_json::from_value(answer["usage"].take())?, usize::deserialize(&answer["total"])?))
    }

    pub async fn adjustments(&self, consumer: Option<&str>) -> Result<Vec<Adjustment>, Fault> {
        Ok(self.list::<History<_>>("/v1/adjustments", consumer).await?.adjustments)
    }

    pub async fn request(&self, request: &AdjustmentRequest) -> Result<Adjustment, Fault> {
        self.call(Method::POST, "/v1/adjustments", serde_json::to_string(request)?).await
    }

    pub async fn decide(&self, consumer: &str, id: u64, approve: bool, comment: &str) -> Result<Adjustment, Fault> {
        let path = format!("/v1/adjustments/{id}:{}", if approve { "approve" } else { "deny" });
        self.call(Method::POST, &path, json!({"consumer": consumer, "comment": comment}).to_string()).await
    }

    async fn list<T: DeserializeOwned>(&self, path: &str, consumer: Option<&str>) -> Result<T, Fault> {
        let consumer: String = form_urlencoded::byte_serialize(consumer.unwrap_or_default().as_bytes()).collect();
        self.call(Method::GET, &format!("{path}?consumer={consumer}"), String::new()).await
    }

    async fn call<T: DeserializeOwned>(&self, method: Method, path: &str, body: String) -> Result<T, Fault> {
        let server = &self.server;
        let mut request = Request::builder().method(method).uri(format!("{server}{path}"));
        if let Some(token) = &self.token {
            request = request.header(header::AUTHORIZATION, format!("Bearer {}", token.trim()));
        }
        let exchange = async {
            let request = request.header(header::CONTENT_TYPE, "application/json").body(body.into())?;
            let (head, body) = self.http.request(request).await?.into_parts();
            Ok::<_, Fault>((head.status, body.collect().await?.to_bytes()))
        };
        let answer = tokio::time::timeout(PATIENCE, exchange).await.unwrap_or_else(|late| Err(late.into()));
        let (status, body) = answer.map_err(|error| format!("cannot reach {server}: {}", with_causes(&*error)))?;
        if status.is_success() {
            return Ok(serde_json::from_slice(&body).map_err(|error| format!("{server} answered oddly: {error}"))?);
        }
        let failure: Value = serde_json::from_slice(&body).unwrap_or_default();
        Err(failure["error"]["message"].as_str().map_or(format!("{server} answered {status}"), str::to_owned).into())
    }
}
