//! UCX's context and worker, and its requests.

use crate::Result;
use crate::generated::functions::Functions;
use crate::generated::types::*;
use crate::library::{functions, is_set};
use std::ffi::{CStr, CString, c_void};
use std::ptr::{null, null_mut};

/// The oldest version with all that we call.
const API: [u32; 2] = [1, 10];

const SETTINGS: [(&CStr, &CStr); 6] = [
    // A peer's death is noticed over shared memory too, and soon.
    (c"MM_ERROR_HANDLING", c"y"),
    (c"KEEPALIVE_INTERVAL", c"1s"),
    // Its cache of registrations would patch the C library's code while other threads run it.
    (c"RCACHE_ENABLE", c"n"),
    // As with NCCL, a smaller send need not wait for its receive.
    (c"RNDV_THRESH", c"256k"),
    (c"TCP_TX_SEG_SIZE", c"64k"),
    (c"ADAPTIVE_PROGRESS", c"n"),
];

/// Where the other ranks may be.
#[derive(Clone)]
pub enum Reach {
    /// In this process, which opens no port.
    Process,
    Network {
        interface: String,
        shares_memory: bool,
    },
}

pub struct Worker {
    pub ucx: &'static Functions,
    context: ucp_context_h,
    pub handle: ucp_worker_h,
    news: i32,
}

// SAFETY: UCX lets any thread use a serialised worker, one at a time.
unsafe impl Send for Worker {}

impl Worker {
    pub fn open(reach: &Reach) -> Result<Self> {
        let ucx = functions()?;
        let mut worker = Self {
            ucx,
            context: open_context(ucx, reach)?,
            handle: null_mut(),
            news: -1,
        };
        let parameters = ucp_worker_params_t {
            field_mask: ucp_worker_params_field::UCP_WORKER_PARAM_FIELD_THREAD_MODE
                .0
                .into(),
            thread_mode: ucs_thread_mode_t::UCS_THREAD_MODE_SERIALIZED,
            ..Default::default()
        };
        // SAFETY: each call gets a live handle and a place for its answer.
        unsafe {
            let made = (ucx.ucp_worker_create)(worker.context, &parameters, &raw mut worker.handle);
            ucx.check("make a worker", made)?;
            ucx.check(
                "wait",
                (ucx.ucp_worker_get_efd)(worker.handle, &raw mut worker.news),
            )?;
        }
        Ok(worker)
    }

    pub fn address(&self) -> Result<Vec<u8>> {
        let (ucx, mut start, mut length) = (self.ucx, null_mut(), 0);
        // SAFETY: the address has that length until it is released.
        unsafe {
            let found = (ucx.ucp_worker_get_address)(self.handle, &raw mut start, &raw mut length);
            ucx.check("give its address", found)?;
            let address = std::slice::from_raw_parts(start.cast(), length).to_vec();
            (ucx.ucp_worker_release_address)(self.handle, start);
            Ok(address)
        }
    }

    /// Moves messages on. Says whether there was anything to do.
    pub fn progress(&self) -> bool {
        // SAFETY: the handle is live, and whoever started a request keeps its memory.
        unsafe { (self.ucx.ucp_worker_progress)(self.handle) != 0 }
    }

    /// Until there is news, but briefly: none comes from another network namespace over shared memory.
    pub fn sleep(&self, milliseconds: i32) {
        let mut news = libc::pollfd {
            fd: self.news,
            events: libc::POLLIN,
            revents: 0,
        };
        // SAFETY: the handle is live, and the list has one entry.
        unsafe {
            match (self.ucx.ucp_worker_arm)(self.handle) {
                ucs_status_t::UCS_OK => libc::poll(&raw mut news, 1, milliseconds),
                _ => libc::usleep(20),
            };
        }
    }

    /// Takes what one of the calls that end in `_nbx` gave.
    pub fn request(&self, pointer: ucs_status_ptr_t) -> Request {
        match i8::try_from(pointer as isize) {
            Ok(status) => Request::Ended(ucs_status_t(status)),
            Err(_) => Request::Open(pointer),
        }
    }

    /// Gives the status, and the length of a message that was received.
    pub fn poll(&self, request: &mut Request, is_receive: bool) -> Option<(ucs_status_t, usize)> {
        let mut found = ucp_tag_recv_info_t::default();
        let status = match *request {
            Request::Ended(status) => status,
            // SAFETY: the request is open, and is freed only once.
            Request::Open(pointer) => unsafe {
                let status = match is_receive {
                    true => (self.ucx.ucp_tag_recv_request_test)(pointer, &raw mut found),
                    false => (self.ucx.ucp_request_check_status)(pointer),
                };
                if status == ucs_status_t::UCS_INPROGRESS {
                    return None;
                }
                (self.ucx.ucp_request_free)(pointer);
                status
            },
        };
        *request = Request::Ended(status);
        Some((status, found.length))
    }

    pub fn abandon(&self, request: Request) {
        if let Request::Open(pointer) = request {
            // SAFETY: the request is open, and is freed only once.
            unsafe {
                (self.ucx.ucp_request_cancel)(self.handle, pointer);
                (self.ucx.ucp_request_free)(pointer);
            }
        }
    }
}

pub enum Request {
    Open(*mut c_void),
    Ended(ucs_status_t),
}

// SAFETY: it is used only through its worker.
unsafe impl Send for Request {}

impl Drop for Worker {
    fn drop(&mut self) {
        // SAFETY: the handles are ours, and are not used again.
        unsafe {
            if !self.handle.is_null() {
                (self.ucx.ucp_worker_destroy)(self.handle);
            }
            (self.ucx.ucp_cleanup)(self.context);
        }
    }
}

fn open_context(ucx: &Functions, reach: &Reach) -> Result<ucp_context_h> {
    let (transports, interface) = match reach {
        Reach::Process => (c"sm", None),
        Reach::Network {
            interface,
            shares_memory,
        } => (
            if *shares_memory { c"sm,tcp" } else { c"tcp" },
            CString::new(&**interface).ok(),
        ),
    };
    let devices = interface.as_deref().map(|name| (c"NET_DEVICES", name));
    let settings = SETTINGS
        .into_iter()
        .chain([(c"TLS", transports)])
        .chain(devices);
    let parameters = ucp_params_t {
        field_mask: ucp_params_field::UCP_PARAM_FIELD_FEATURES.0.into(),
        features: (ucp_feature::UCP_FEATURE_TAG.0 | ucp_feature::UCP_FEATURE_WAKEUP.0).into(),
        ..Default::default()
    };
    let (mut config, mut context) = (null_mut(), null_mut());
    // SAFETY: each call gets texts, a live configuration or a place for its answer.
    unsafe {
        ucx.check(
            "read its settings",
            (ucx.ucp_config_read)(null(), null(), &raw mut config),
        )?;
        for (name, value) in settings.filter(|(name, _)| !is_set(name)) {
            // An older UCX lacks some of them.
            (ucx.ucp_config_modify)(config, name.as_ptr(), value.as_ptr());
        }
        let status = (ucx.ucp_init_version)(API[0], API[1], &parameters, config, &raw mut context);
        (ucx.ucp_config_release)(config);
        ucx.check("start", status).map(|()| context)
    }
}
