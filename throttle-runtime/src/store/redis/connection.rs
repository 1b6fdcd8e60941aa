//! One connection to a lone server, or to each node of a Cluster.

use std::time::Duration;

use redis::cluster::{ClusterClient, ClusterConnection};
use redis::cluster_routing::{MultipleNodeRoutingInfo, RoutingInfo, SingleNodeRoutingInfo};
use redis::io::tcp::TcpSettings;
use redis::{
    Client, Cmd, ConnectionAddr, ConnectionInfo, ErrorKind, FromRedisValue, RedisResult, Value, cmd,
};
use rustls::crypto::{CryptoProvider, ring};

pub(super) enum Connection {
    Lone(Box<redis::Connection>),
    Cluster(Box<ClusterConnection>),
}

/// The host and port of a Cluster's node, or `None` for a lone server.
pub(super) type Node = Option<(String, u16)>;

impl Connection {
    /// Asks a single node whether it is part of a Cluster.
    pub(super) fn open(nodes: &[ConnectionInfo], timeout: Duration) -> RedisResult<Self> {
        // The redis crate uses the process's provider, and panics if none is set and rustls was
        // built with two. Another thread may get there first, which serves as well.
        if matches!(nodes[0].addr(), ConnectionAddr::TcpTls { .. })
            && CryptoProvider::get_default().is_none()
        {
            #[allow(
                deprecated,
                reason = "it lacks post-quantum key exchange, but builds quickly"
            )]
            let _ = ring::default_provider().install_default();
        }
        let tcp = TcpSettings::default().set_nodelay(true);
        if let [node] = nodes {
            let client = Client::open(node.clone().set_tcp_settings(tcp.clone()))?;
            let mut connection = client.get_connection_with_timeout(timeout)?;
            connection.set_read_timeout(Some(timeout))?;
            connection.set_write_timeout(Some(timeout))?;
            match cmd("CLUSTER").arg("SLOTS").query(&mut connection) {
                Ok(Value::Array(slots)) if !slots.is_empty() => {}
                Err(error) if error.is_io_error() => return Err(error),
                _ => return Ok(Self::Lone(Box::new(connection))),
            }
        }
        // Two retries follow a moved slot. Longer trouble is for the limiter's outage policy.
        let connection = ClusterClient::builder(nodes.to_vec())
            .tcp_settings(tcp)
            .connection_timeout(timeout)
            .response_timeout(timeout)
            .retries(2)
            .min_retry_wait(10)
            .max_retry_wait(50)
            .build()?
            .get_connection()?;
        connection.set_write_timeout(Some(timeout))?;
        Ok(Self::Cluster(Box::new(connection)))
    }

    /// Sends a command to wherever its keys are.
    pub(super) fn query<T: FromRedisValue>(&mut self, command: &Cmd) -> RedisResult<T> {
        match self {
            Self::Lone(connection) => command.query(&mut **connection),
            Self::Cluster(connection) => command.query(&mut **connection),
        }
    }

    pub(super) fn query_at<T: FromRedisValue>(
        &mut self,
        node: &Node,
        command: &Cmd,
    ) -> RedisResult<T> {
        let (Self::Cluster(connection), Some((host, port))) = (&mut *self, node.clone()) else {
            return self.query(command);
        };
        let route = RoutingInfo::SingleNode(SingleNodeRoutingInfo::ByAddress { host, port });
        let reply = connection.route_command(command, route)?.extract_error()?;
        Ok(T::from_redis_value(reply)?)
    }

    /// The nodes that between them hold every key.
    pub(super) fn primaries(&mut self) -> RedisResult<Vec<Node>> {
        let Self::Cluster(connection) = self else {
            return Ok(vec![None]);
        };
        let route = RoutingInfo::MultiNode((MultipleNodeRoutingInfo::AllMasters, None));
        let replies = connection.route_command(&cmd("PING"), route)?;
        let replies = std::collections::BTreeMap::<String, Value>::from_redis_value(replies)?;
        let node = |address: String| {
            let (host, port) = address.rsplit_once(':')?;
            Some(Some((host.to_owned(), port.parse().ok()?)))
        };
        let nodes: Option<_> = replies.into_keys().map(node).collect();
        nodes.ok_or_else(|| (ErrorKind::Parse, "a node has no port").into())
    }
}
