//! Serves Manager's API: logs each call, asks the agents, and obeys the rules.

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{Method, StatusCode, Uri, header};
use axum::response::Response;
use jiff::Timestamp;
use serde::Serialize;

use super::rules::Hold;
use super::{Shared, agents};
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
    let request = Request::new(method.as_str(), &path, &body);
    // In a task of its own, a write goes on when the client hangs up.
    let reply = tokio::spawn(answer(shared, request, path)).await.map_err(anyhow::Error::from)?;
    let mut response = Response::builder().status(reply.status);
    if let Some(location) = &reply.location {
        response = response.header(header::LOCATION, location);
    }
    if reply.body.is_some() {
        response = response.header(header::CONTENT_TYPE, "application/json");
    }
    let response = response.body(Body::from(reply.text()));
    response.map_err(|error| ApiError(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}

async fn answer(shared: Shared, request: Request, path: String) -> Reply {
    let (index, catch, admitted) = {
        let server = &mut *shared.lock();
        let call = Call {
            at: Timestamp::now(),
            method: request.method.clone(),
            path,
            route: request.route,
            subject: server.manager.subject(&request),
            status: None,
            took_effect: false,
        };
        let catch = server.rules.catch(&call);
        server.calls.push(call);
        let admitted = match catch.as_ref().and_then(|catch| catch.status()) {
            Some(status) => Err(refuse(status, "a rule of the stand-in refused this call")),
            None => server.manager.admit(&request),
        };
        (server.calls.len() - 1, catch, admitted)
    };
    let nodes = match &admitted {
        Ok(Some(contact)) => agents::survey(contact).await,
        _ => Nodes::AssumedFine,
    };
    if let Some(catch) = &catch {
        catch.wait_at(Hold::Write).await;
    }
    let reply = {
        let server = &mut *shared.lock();
        let answer = admitted.and_then(|_| server.manager.carry_out(&request, &nodes, Timestamp::now()));
        let reply = answer.unwrap_or_else(Reply::from);
        let call = &mut server.calls[index];
        (call.status, call.took_effect) = (Some(reply.status), call.method != "GET" && reply.status < 300);
        if call.method != "GET" {
            println!("{} {} {}", call.method, call.path, reply.status);
        }
        reply
    };
    if let Some(catch) = &catch {
        catch.wait_at(Hold::Reply).await;
    }
    reply
}
