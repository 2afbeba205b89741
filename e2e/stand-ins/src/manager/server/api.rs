//! Serves Manager's API: logs each call, asks the agents, and obeys the rules.

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{Method, StatusCode, Uri, header};
use axum::response::{AppendHeaders, IntoResponse, Response};
use jiff::Timestamp;
use serde::Serialize;

use super::rules::Hold;
use super::{Shared, agents, upstream};
use crate::http::ApiError;
use crate::manager::inspect::Subject;
use crate::manager::nodes::Nodes;
use crate::manager::reply::{Reply, refuse};
use crate::manager::request::Request;

#[derive(Clone, Serialize)]
pub struct Call {
    at: Timestamp,
    pub method: String,
    path: String,
    pub route: &'static str,
    #[serde(flatten)]
    pub subject: Subject,
    status: Option<u16>,
    took_effect: bool,
}

pub fn router(shared: Shared) -> Router {
    Router::new().fallback(handle).with_state(shared)
}

async fn handle(
    State(shared): State<Shared>,
    method: Method,
    uri: Uri,
    body: Bytes,
) -> Result<Response, ApiError> {
    let path = uri.path_and_query().map_or("/", |path| path.as_str()).to_owned();
    // In a task of its own, a write goes on when the client hangs up.
    Ok(tokio::spawn(answer(shared, method, path, body)).await.map_err(anyhow::Error::from)?)
}

/// For a test's own reads, which no rule may catch and no count may include.
pub async fn read_unlogged(State(shared): State<Shared>, uri: Uri) -> Result<Response, ApiError> {
    let path = uri.path_and_query().map_or("/", |path| path.as_str());
    let address = shared.lock().upstream.as_ref().map(|upstream| upstream.address.clone());
    Ok(match address {
        Some(address) => upstream::forward(&address, "GET", path, Bytes::new()).await?,
        None => respond(&shared.lock().manager.handle("GET", path, b"", Timestamp::now())),
    })
}

fn respond(reply: &Reply) -> Response {
    let location = reply.location.iter().map(|location| (header::LOCATION, location.as_str()));
    let format = reply.body.iter().map(|_| (header::CONTENT_TYPE, "application/json"));
    let status = StatusCode::from_u16(reply.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    (status, AppendHeaders(location.chain(format)), Body::from(reply.text())).into_response()
}

async fn answer(shared: Shared, method: Method, path: String, body: Bytes) -> Response {
    let request = Request::new(method.as_str(), &path, &body);
    let (index, catch, admitted, upstream) = {
        let server = &mut *shared.lock();
        let subject = match &mut server.upstream {
            Some(upstream) => upstream.subject(&request),
            None => server.manager.subject(&request),
        };
        let call = Call {
            at: Timestamp::now(),
            method: request.method.clone(),
            path: path.clone(),
            route: request.route,
            subject,
            status: None,
            took_effect: false,
        };
        let catch = server.rules.catch(&call);
        server.calls.push(call);
        let upstream = server.upstream.as_ref().map(|upstream| upstream.address.clone());
        let admitted = match catch.as_ref().and_then(|catch| catch.status()) {
            Some(status) => Err(refuse(status, "a rule of the stand-in refused this call")),
            None if upstream.is_some() => Ok(None),
            None => server.manager.admit(&request),
        };
        (server.calls.len() - 1, catch, admitted, upstream)
    };
    let nodes = match &admitted {
        Ok(Some(contact)) => agents::survey(contact).await,
        _ => Nodes::AssumedFine,
    };
    if let Some(catch) = &catch {
        catch.wait_at(Hold::Write).await;
    }
    let response = match (admitted, upstream) {
        (Ok(_), Some(address)) => upstream::forward(&address, method.as_str(), &path, body)
            .await
            .unwrap_or_else(|error| respond(&refuse(502, error.to_string()).into())),
        (admitted, _) => {
            let answer =
                admitted.and_then(|_| shared.lock().manager.carry_out(&request, &nodes, Timestamp::now()));
            respond(&answer.unwrap_or_else(Reply::from))
        }
    };
    {
        let (server, status) = (&mut *shared.lock(), response.status().as_u16());
        let call = &mut server.calls[index];
        (call.status, call.took_effect) = (Some(status), call.method != "GET" && status < 300);
        server.upstream.iter_mut().for_each(|upstream| upstream.learn(&call.subject, &response));
        if call.method != "GET" {
            println!("{} {} {status}", call.method, call.path);
        }
    }
    if let Some(catch) = &catch {
        catch.wait_at(Hold::Reply).await;
    }
    response
}
