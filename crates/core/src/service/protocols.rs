//! Choosing each task's protocol.

use super::{
    Code, IteratorContext, ReadOptions, Status, Target, TransferClient, TransferConfig, Transports,
    Worker,
};

pub(super) struct Connection {
    pub protocol: String,
    pub client: Box<dyn TransferClient>,
}

pub(super) struct Connector {
    pub transports: Transports,
    pub context: IteratorContext,
    pub options: ReadOptions,
}

impl Connection {
    /// Whether there is nothing to fall back to.
    pub fn is_built_in(&self) -> bool {
        matches!(self.protocol.as_str(), "grpc" | "local")
    }
}

impl Connector {
    pub fn open(&self, protocol: &str, id: usize, worker: &Worker) -> Result<Connection, Status> {
        let config =
            TransferConfig { address: format!("worker {id}"), context: self.context.clone() };
        let server = worker.servers.iter().find(|server| server.protocol == protocol);
        match protocol {
            "local" if !worker.is_local => {
                return Err(Code::NotFound.with(format!("worker {id} is not in this process.")));
            }
            "local" => {}
            _ if server.is_none() => {
                return Err(Code::NotFound.with(format!(
                    "Protocol '{protocol}' is not available for worker 'worker {id}'."
                )));
            }
            _ => {}
        }
        let client = self.transports.build(protocol, &config)?;
        server.iter().try_for_each(|server| client.check_compatibility(&server.compatibility))?;
        Ok(Connection { protocol: protocol.to_owned(), client })
    }

    /// With the reason, if it had to fall back to gRPC.
    pub fn connect(
        &self,
        id: usize,
        worker: &Worker,
    ) -> Result<(Connection, Option<String>), Status> {
        let ReadOptions { target, protocol, default_protocol, .. } = &self.options;
        let wanted = if *target == Target::Local {
            "local"
        } else {
            protocol.as_ref().unwrap_or(default_protocol)
        };
        let is_offered = worker.servers.iter().any(|server| server.protocol == wanted);
        match self.open(wanted, id, worker) {
            Ok(connection) => Ok((connection, None)),
            Err(error)
                if matches!(wanted, "local" | "grpc") || (protocol.is_some() && !is_offered) =>
            {
                Err(error)
            }
            Err(error) => {
                let why = if is_offered { &error.message } else { "the worker does not offer it" };
                Ok((
                    self.open("grpc", id, worker)?,
                    Some(format!("{wanted} cannot be used: {why}")),
                ))
            }
        }
    }
}
