//! The function behind each export. A name here replaces the one that answers "not supported".

pub use crate::generated::functions::unsupported::*;

pub use crate::calls::{
    all_gather as ncclAllGather, all_reduce as ncclAllReduce, all_to_all as ncclAlltoAll,
    broadcast as ncclBroadcast, broadcast_in_place as ncclBcast, gather as ncclGather,
    receive as ncclRecv, reduce as ncclReduce, reduce_scatter as ncclReduceScatter,
    scatter as ncclScatter, send as ncclSend,
};
pub use crate::communicator::{
    abort as ncclCommAbort, count as ncclCommCount, destroy as ncclCommDestroy,
    device as ncclCommCuDevice, finalise as ncclCommFinalize, rank as ncclCommUserRank,
    state as ncclCommGetAsyncError,
};
pub use crate::creation::{
    join as ncclCommInitRank, join_configured as ncclCommInitRankConfig,
    join_scalable as ncclCommInitRankScalable, of_devices as ncclCommInitAll,
    shrink as ncclCommShrink, split as ncclCommSplit, unique_id as ncclGetUniqueId,
};
pub use crate::group::{
    end as ncclGroupEnd, simulate_end as ncclGroupSimulateEnd, start as ncclGroupStart,
};
pub use crate::resources::{
    allocate as ncclMemAlloc, create_weighted_sum as ncclRedOpCreatePreMulSum,
    deregister as ncclCommDeregister, destroy_weighted_sum as ncclRedOpDestroy,
    free as ncclMemFree, register as ncclCommRegister, version as ncclGetVersion,
};
