use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Method, Request, header};
use kube::client::Body;
use plimsoll_model::Key;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use crate::error::{Access, Status};
use crate::watch::{PAGE_SIZE, Page};
use crate::{ConnectError, Error, Resource};

const CALL_TIMEOUT: Duration = Duration::from_secs(10);
const JSON: &str = "application/json";

type Guard = dyn Fn() -> Result<(), &'static str> + Send + Sync;

/// Cloning shares the connections. No call is retried.
#[derive(Clone)]
pub struct Client {
    transport: kube::Client,
    guard: Option<Arc<Guard>>,
}

#[derive(Clone, Copy, Debug)]
pub enum Patch {
    /// A list of operations (RFC 6902).
    Json,
    /// Maps are merged and lists replaced (RFC 7386). With a `resourceVersion`, it is a compare-and-swap.
    Merge,
    /// Lists such as conditions are merged too. Only for built-in kinds.
    Strategic,
    /// Server-side apply, which creates the object if need be.
    Apply,
}

impl Client {
    /// Without a path: `$KUBECONFIG`, then `~/.kube/config`, then the pod's service account.
    pub async fn connect(kubeconfig: Option<&Path>) -> Result<Self, ConnectError> {
        Self::connect_in(kubeconfig, None).await
    }

    /// In that context of the kubeconfig, rather than its current one.
    pub async fn connect_in(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Self, ConnectError> {
        crate::connect::connect(kubeconfig, context).await.map(|transport| Self { transport, guard: None })
    }

    /// As the pod's service account, whatever kubeconfig there is.
    pub fn in_cluster() -> Result<Self, ConnectError> {
        crate::connect::in_cluster().map(|transport| Self { transport, guard: None })
    }

    pub fn default_namespace(&self) -> &str {
        self.transport.default_namespace()
    }

    /// A client on the same connections that asks `guard`, and no earlier one, just before it sends each write.
    pub fn guarded(&self, guard: impl Fn() -> Result<(), &'static str> + Send + Sync + 'static) -> Self {
        Self { transport: self.transport.clone(), guard: Some(Arc::new(guard)) }
    }

    pub async fn get<T: DeserializeOwned>(&self, resource: Resource, key: &Key) -> Result<T, Error> {
        let access = Access { resource: &resource, verbs: &["get"] };
        self.call(Method::GET, &resource.object_path(key), None, Some(access)).await
    }

    /// The whole collection in one answer, so only for kinds with few objects.
    pub async fn list<T: DeserializeOwned>(&self, resource: Resource) -> Result<Vec<T>, Error> {
        self.list_where(resource, "").await
    }

    /// It names no `resourceVersion`, so the answer reflects every write that came before the call.
    pub async fn list_where<T: DeserializeOwned>(
        &self,
        resource: Resource,
        field_selector: &str,
    ) -> Result<Vec<T>, Error> {
        #[derive(serde::Deserialize)]
        struct List<T> {
            items: Vec<T>,
        }
        let access = Access { resource: &resource, verbs: &["list"] };
        let path = resource.query_path("", &[("fieldSelector", field_selector)]);
        let list: List<T> = self.call(Method::GET, &path, None, Some(access)).await?;
        Ok(list.items)
    }

    /// One page, and the token of the next, which is empty after the last. An empty namespace is all of them.
    pub async fn list_page<T: DeserializeOwned>(
        &self,
        resource: Resource,
        namespace: &str,
        label_selector: &str,
        token: &str,
    ) -> Result<(Vec<T>, String), Error> {
        let access = Access { resource: &resource, verbs: &["list"] };
        let query = [("labelSelector", label_selector), ("limit", PAGE_SIZE), ("continue", token)];
        let page: Page<T> = self.call(Method::GET, &resource.query_path(namespace, &query), None, Some(access)).await?;
        Ok((page.items.ok_or_else(|| Error::Other("the list has no items field".to_owned()))?, page.metadata.next))
    }

    pub async fn create<T: DeserializeOwned>(
        &self,
        resource: Resource,
        namespace: &str,
        object: &Value,
    ) -> Result<T, Error> {
        let access = Access { resource: &resource, verbs: &["create"] };
        self.call(Method::POST, &resource.collection_path(namespace), Some((JSON, object)), Some(access)).await
    }

    /// Posts to a subresource of an object, such as a pod's `eviction`.
    pub async fn post(&self, resource: Resource, key: &Key, object: &Value) -> Result<(), Error> {
        let access = Access { resource: &resource, verbs: &["create"] };
        self.call(Method::POST, &resource.object_path(key), Some((JSON, object)), Some(access))
            .await
            .map(|IgnoredAny| ())
    }

    pub async fn put<T: DeserializeOwned>(&self, resource: Resource, key: &Key, object: &Value) -> Result<T, Error> {
        let access = Access { resource: &resource, verbs: &["update"] };
        self.call(Method::PUT, &resource.object_path(key), Some((JSON, object)), Some(access)).await
    }

    pub async fn patch<T: DeserializeOwned>(
        &self,
        resource: Resource,
        key: &Key,
        style: Patch,
        patch: &Value,
    ) -> Result<T, Error> {
        let (media_type, query, verbs): (_, _, &[_]) = match style {
            Patch::Json => ("application/json-patch+json", "", &["patch"]),
            Patch::Merge => ("application/merge-patch+json", "", &["patch"]),
            Patch::Strategic => ("application/strategic-merge-patch+json", "", &["patch"]),
            Patch::Apply => ("application/apply-patch+yaml", "?fieldManager=plimsoll&force=true", &["create", "patch"]),
        };
        let path = resource.object_path(key) + query;
        self.call(Method::PATCH, &path, Some((media_type, patch)), Some(Access { resource: &resource, verbs })).await
    }

    /// `options` is a `DeleteOptions`.
    pub async fn delete(&self, resource: Resource, key: &Key, options: &Value) -> Result<(), Error> {
        let access = Access { resource: &resource, verbs: &["delete"] };
        let path = resource.object_path(key);
        self.call(Method::DELETE, &path, Some((JSON, options)), Some(access)).await.map(|IgnoredAny| ())
    }

    pub(crate) async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<(&str, &Value)>,
        access: Option<Access<'_>>,
    ) -> Result<T, Error> {
        let answer =
            within(CALL_TIMEOUT, async { collect(self.send(method, path, body, access).await?).await }).await?;
        serde_json::from_slice(&answer).map_err(|error| Error::Other(format!("cannot read {path}: {error}")))
    }

    /// Returns once the answer begins, and has no deadline of its own.
    pub(crate) async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<(&str, &Value)>,
        access: Option<Access<'_>>,
    ) -> Result<Body, Error> {
        let request = Request::builder().method(method).uri(path).header(header::ACCEPT, JSON);
        let request = match body {
            Some((media_type, value)) => {
                request.header(header::CONTENT_TYPE, media_type).body(value.to_string().into_bytes().into())
            }
            None => request.body(Vec::new().into()),
        };
        let request = request.map_err(|error| Error::Invalid(format!("{path}: {error}")))?;
        if let Some(guard) = self.guard.as_ref().filter(|_| request.method() != Method::GET) {
            guard().map_err(Error::NotSent)?;
        }
        let (head, body) = self.transport.send(request).await.map_err(Error::other)?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let text = collect(body).await?;
        let status = serde_json::from_slice(&text).unwrap_or_else(|_| Status {
            message: String::from_utf8_lossy(&text).trim().chars().take(200).collect(),
            ..Status::default()
        });
        Err(Status { code: head.status.as_u16(), ..status }.into_error(access))
    }
}

pub(crate) async fn collect(body: Body) -> Result<Bytes, Error> {
    body.collect_bytes().await.map_err(Error::other)
}

/// Gives calls a deadline.
pub async fn within<T>(limit: Duration, call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let silence = |_| Error::Other(format!("the API server was silent for {limit:?}"));
    tokio::time::timeout(limit, call).await.map_err(silence)?
}
