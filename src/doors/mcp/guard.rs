//! Admits an HTTP request by its Host, its Origin and its bearer token.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderName, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use evolve_store::access::bearer;
use evolve_store::ids::MachineId;
use evolve_store::ledger::Door;

use crate::app::{App, Caller};
use crate::change::skill::Reach;
use crate::remote::MACHINE_HEADER;

#[derive(Clone)]
pub struct Guard {
    pub app: Arc<App>,
    pub open_as: Option<Caller>,
    pub on_loopback: bool,
}

fn header_text(request: &Request, name: HeaderName) -> Option<String> {
    request.headers().get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
}

pub async fn check_host(State(guard): State<Guard>, request: Request, next: Next) -> Response {
    if !header_text(&request, header::HOST).is_some_and(|host| guard.allows_host(&host)) {
        return (StatusCode::FORBIDDEN, "this Host is not allowed; add it to `http.allowed_hosts`").into_response();
    }
    next.run(request).await
}

/// Puts the [`Caller`] into an MCP request, or refuses it.
pub async fn admit(State(guard): State<Guard>, mut request: Request, next: Next) -> Response {
    let [origin, authorization] = [header::ORIGIN, header::AUTHORIZATION].map(|name| header_text(&request, name));
    if !origin.is_none_or(|origin| guard.allows_origin(&origin)) {
        return (StatusCode::FORBIDDEN, "this Origin is not allowed; add it to `http.allowed_origins`").into_response();
    }
    match tokio::task::spawn_blocking(move || guard.caller(authorization.as_deref())).await {
        Ok(Ok(Some(caller))) => {
            let machine = header_text(&request, HeaderName::from_static(MACHINE_HEADER)).and_then(|id| id.parse().ok());
            request.extensions_mut().insert(Caller { machine: machine.map(MachineId).unwrap_or_default(), ..caller });
            next.run(request).await
        }
        Ok(Ok(None)) => (
            StatusCode::UNAUTHORIZED,
            [(header::WWW_AUTHENTICATE, "Bearer")],
            "send a bearer token from `evolve token create`",
        )
            .into_response(),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "cannot check the token").into_response(),
    }
}

impl Guard {
    /// DNS rebinding needs a name, so a server on the network takes any literal address.
    fn allows_host(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else { return false };
        let listed =
            |allowed: &String| allowed.eq_ignore_ascii_case(authority.host()) || allowed.eq_ignore_ascii_case(host);
        is_loopback(authority.host())
            || (!self.on_loopback && address(authority.host()).is_some())
            || self.app.store.config().http.allowed_hosts.iter().any(listed)
    }

    fn allows_origin(&self, origin: &str) -> bool {
        let local =
            origin.parse::<Uri>().is_ok_and(|uri| uri.scheme().is_some() && uri.host().is_some_and(is_loopback));
        local
            || self
                .app
                .store
                .config()
                .http
                .allowed_origins
                .iter()
                .any(|allowed| allowed.trim_end_matches('/').eq_ignore_ascii_case(origin))
    }

    /// A token that is sent counts even where none is needed.
    fn caller(&self, authorization: Option<&str>) -> anyhow::Result<Option<Caller>> {
        let bearer = authorization
            .and_then(|value| value.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let Some((_, token)) = bearer else { return Ok(self.open_as) };
        let rights = bearer::rights_of(&*self.app.store.connect()?, token.trim())?;
        let reach = |global| if global { Reach::WorkspaceAndGlobal } else { Reach::Workspace };
        Ok(rights.map(|(workspace, global)| Caller { reach: reach(global), ..Caller::local(workspace, Door::Mcp) }))
    }
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || address(host).is_some_and(|address| address.is_loopback())
}
