//! The function behind each export. An export that is missing here answers "not supported".

use crate::Error;
use c_edge::conversions;

pub struct Cupti;

impl c_edge::Api for Cupti {
    type Error = Error;
    const NULL: Error = Error::INVALID_PARAMETER;
}

pub type List<T> = c_edge::List<T, Cupti>;
pub type Out<T> = c_edge::Out<T, Cupti>;

conversions! {
    for Cupti;
    // SAFETY: the promise of `from_c`.
    <T> *mut T => Out<T>: |pointer| unsafe { Out::new(pointer) }.non_null();
    // SAFETY: as above.
    <T> *mut T => Option<Out<T>>: |pointer| Ok(unsafe { Out::new(pointer) }.non_null().ok());
    // SAFETY: as above.
    <T> *mut T => List<T>: |pointer| Ok(unsafe { List::new(pointer) });
}

/// Defines `export!(name(arguments))`. `$d` is a dollar sign, for the inner macro.
macro_rules! implement {
    ($d:tt $($module:ident::$function:ident => $export:ident;)*) => {
        macro_rules! export {
            $(($export($d($d argument:ident: $d type:ty),*)) => {
                #[unsafe(no_mangle)]
                pub unsafe extern "system" fn $export($d($d argument: $d type),*) -> CUptiResult {
                    let (routine, arguments) = (crate::$module::$function, ($d($d argument,)*));
                    // SAFETY: the program passes what CUPTI's header asks for.
                    crate::status::guard(|| unsafe {
                        c_edge::Routine::<_, _, crate::api::Cupti>::run(routine, arguments)
                    }?)
                }
            };)*
            // A C function may ignore its arguments, so we need none of their types.
            ($d other:ident $d arguments:tt) => {
                #[unsafe(no_mangle)]
                extern "system" fn $d other() -> CUptiResult {
                    crate::status::guard(|| Err(CUptiError::NOT_SUPPORTED))
                }
            };
        }

        /// Catches a name that CUPTI does not have.
        const _: () = { $(let _ = crate::generated::functions::$export;)* };
    };
}

implement! { $
    status::name => cuptiGetResultString;
    status::message => cuptiGetErrorMessage;
    status::take_last => cuptiGetLastError;

    session::enable => cuptiActivityEnable;
    session::disable => cuptiActivityDisable;
    session::flush => cuptiActivityFlushAll;
    session::finalise => cuptiFinalize;

    buffers::register => cuptiActivityRegisterCallbacks;
    buffers::dropped => cuptiActivityGetNumDroppedRecords;
    records::next => cuptiActivityGetNextRecord;
    attributes::get => cuptiActivityGetAttribute;
    attributes::set => cuptiActivitySetAttribute;

    calls::choose => cuptiActivityEnableDriverApi;
    calls::name => cuptiGetCallbackName;
    correlation::push => cuptiActivityPushExternalCorrelationId;
    correlation::pop => cuptiActivityPopExternalCorrelationId;

    clock::register => cuptiActivityRegisterTimestampCallback;
    clock::read => cuptiGetTimestamp;

    ids::context => cuptiGetContextId;
    ids::device => cuptiGetDeviceId;
    ids::stream => cuptiGetStreamId;
    ids::stream_of_thread => cuptiGetStreamIdEx;
    ids::set_thread_kind => cuptiSetThreadIdType;
    ids::thread_kind => cuptiGetThreadIdType;

    subscriber::subscribe => cuptiSubscribe;
    subscriber::subscribe_by_name => cuptiSubscribe_v2;
    subscriber::unsubscribe => cuptiUnsubscribe;
    subscriber::domains => cuptiSupportedDomains;
    subscriber::enable => cuptiEnableCallback;
    subscriber::enable_domain => cuptiEnableDomain;
    subscriber::enable_all => cuptiEnableAllDomains;
    subscriber::is_enabled => cuptiGetCallbackState;
}
