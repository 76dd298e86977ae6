//! The function behind each export. An export that is missing here answers "not supported".

/// Defines `routine!(export, (arguments))`.
macro_rules! implement {
    ($($($path:ident)::+ => $($export:ident)*;)*) => {
        implement!(@flat $(crate::$($path)::+ => $($export)*;)*);
    };
    (@flat $($routine:expr => $($export:ident)*;)*) => {
        macro_rules! routine {
            $($(($export, $arguments:tt) => { crate::arguments::run($routine, $arguments) };)*)*
            ($other:ident, $arguments:tt) => { Err(crate::Error::unsupported("this function")) };
        }

        /// Catches a name that cuDNN does not have.
        const _: () = { $($(let _ = crate::generated::functions::$export;)*)* };
    };
}

implement! {
    handle::create => cudnnCreate;
    handle::destroy => cudnnDestroy;
    handle::set_stream => cudnnSetStream;
    handle::stream => cudnnGetStream;
    version::property => cudnnGetProperty;
    version::check => cudnnGraphVersionCheck cudnnOpsVersionCheck cudnnCnnVersionCheck cudnnAdvVersionCheck;

    descriptor::create => cudnnCreateTensorDescriptor cudnnCreateFilterDescriptor cudnnCreateActivationDescriptor;
    descriptor::destroy => cudnnDestroyTensorDescriptor cudnnDestroyFilterDescriptor cudnnDestroyActivationDescriptor;

    tensor::set_4d => cudnnSetTensor4dDescriptor;
    tensor::set_4d_strided => cudnnSetTensor4dDescriptorEx;
    tensor::set_strided => cudnnSetTensorNdDescriptor;
    tensor::set => cudnnSetTensorNdDescriptorEx;
    tensor::get_4d => cudnnGetTensor4dDescriptor;
    tensor::get => cudnnGetTensorNdDescriptor;
    tensor::bytes => cudnnGetTensorSizeInBytes;

    filter::set_4d => cudnnSetFilter4dDescriptor;
    filter::set => cudnnSetFilterNdDescriptor;
    filter::get_4d => cudnnGetFilter4dDescriptor;
    filter::get => cudnnGetFilterNdDescriptor;
    filter::bytes => cudnnGetFilterSizeInBytes;

    activation_descriptor::set => cudnnSetActivationDescriptor;
    activation_descriptor::get => cudnnGetActivationDescriptor;
    activation_descriptor::set_swish_beta => cudnnSetActivationDescriptorSwishBeta;
    activation_descriptor::swish_beta => cudnnGetActivationDescriptorSwishBeta;
}
