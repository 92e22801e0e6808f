//! Takes no more requests from a client that does not take its answers. rmcp would run them all, and keep each answer.

use std::collections::HashSet;

use futures::{Stream, StreamExt};
use rmcp::model::{ClientJsonRpcMessage, ClientNotification, JsonRpcMessage, RequestId, ServerJsonRpcMessage};
use tokio::sync::watch;

const MOST_UNANSWERED: usize = 32;

/// The ids of one client's requests whose answers have not left yet.
#[derive(Clone, Default)]
pub struct Unanswered(watch::Sender<HashSet<RequestId>>);

impl Unanswered {
    /// Waits until there is room for the message.
    pub async fn admit(&self, message: &ClientJsonRpcMessage) {
        match message {
            JsonRpcMessage::Request(request) => {
                // rmcp answers only one of two requests that have the same id.
                let has_room = |ids: &HashSet<RequestId>| ids.len() < MOST_UNANSWERED && !ids.contains(&request.id);
                drop(self.0.subscribe().wait_for(has_room).await);
                self.0.send_modify(|ids| _ = ids.insert(request.id.clone()));
            }
            // Nor does it answer one that was cancelled.
            JsonRpcMessage::Notification(sent) => {
                if let ClientNotification::CancelledNotification(cancelled) = &sent.notification {
                    self.release(cancelled.params.request_id.as_ref());
                }
            }
            _ => {}
        }
    }

    /// Each answer makes room when it is taken from the stream.
    pub fn answers(
        self,
        messages: impl Stream<Item = ServerJsonRpcMessage>,
    ) -> impl Stream<Item = ServerJsonRpcMessage> {
        messages.inspect(move |message| match message {
            JsonRpcMessage::Response(answer) => self.release(Some(&answer.id)),
            JsonRpcMessage::Error(answer) => self.release(answer.id.as_ref()),
            _ => {}
        })
    }

    fn release(&self, id: Option<&RequestId>) {
        self.0.send_if_modified(|ids| id.is_some_and(|id| ids.remove(id)));
    }
}
