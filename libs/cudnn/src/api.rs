//! The function behind each export. An export that is missing here answers "not supported".

/// Defines `routine!(export, (arguments))`.
macro_rules! implement {
    ($($($path:ident)::+ $(<$form:ident>)? => $($export:ident)*;)*) => {
        implement!(@flat $(crate::$($path)::+ $(::<crate::convolution::algorithms::$form>)? => $($export)*;)*);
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

    descriptor::create => cudnnCreateConvolutionDescriptor;
    descriptor::destroy => cudnnDestroyConvolutionDescriptor;
    convolution::descriptor::set_2d => cudnnSetConvolution2dDescriptor;
    convolution::descriptor::set => cudnnSetConvolutionNdDescriptor;
    convolution::descriptor::get_2d => cudnnGetConvolution2dDescriptor;
    convolution::descriptor::get => cudnnGetConvolutionNdDescriptor;
    convolution::descriptor::set_math => cudnnSetConvolutionMathType;
    convolution::descriptor::math => cudnnGetConvolutionMathType;
    convolution::descriptor::set_groups => cudnnSetConvolutionGroupCount;
    convolution::descriptor::groups => cudnnGetConvolutionGroupCount;
    convolution::descriptor::set_reorder => cudnnSetConvolutionReorderType;
    convolution::descriptor::reorder => cudnnGetConvolutionReorderType;
    convolution::descriptor::output_2d => cudnnGetConvolution2dForwardOutputDim;
    convolution::descriptor::output => cudnnGetConvolutionNdForwardOutputDim;
    convolution::algorithms::most<Forward> => cudnnGetConvolutionForwardAlgorithmMaxCount;
    convolution::algorithms::suggest<Forward> => cudnnGetConvolutionForwardAlgorithm_v7;
    convolution::algorithms::find<Forward> => cudnnFindConvolutionForwardAlgorithm;
    convolution::algorithms::find_with_data<Forward> => cudnnFindConvolutionForwardAlgorithmEx;
    convolution::algorithms::workspace<Forward> => cudnnGetConvolutionForwardWorkspaceSize;
    convolution::run::convolve<Forward> => cudnnConvolutionForward;
    convolution::algorithms::most<DataGradient> => cudnnGetConvolutionBackwardDataAlgorithmMaxCount;
    convolution::algorithms::suggest<DataGradient> => cudnnGetConvolutionBackwardDataAlgorithm_v7;
    convolution::algorithms::find<DataGradient> => cudnnFindConvolutionBackwardDataAlgorithm;
    convolution::algorithms::find_with_data<DataGradient> => cudnnFindConvolutionBackwardDataAlgorithmEx;
    convolution::algorithms::workspace<DataGradient> => cudnnGetConvolutionBackwardDataWorkspaceSize;
    convolution::run::convolve<DataGradient> => cudnnConvolutionBackwardData;
    convolution::algorithms::most<FilterGradient> => cudnnGetConvolutionBackwardFilterAlgorithmMaxCount;
    convolution::algorithms::suggest<FilterGradient> => cudnnGetConvolutionBackwardFilterAlgorithm_v7;
    convolution::algorithms::find<FilterGradient> => cudnnFindConvolutionBackwardFilterAlgorithm;
    convolution::algorithms::find_with_data<FilterGradient> => cudnnFindConvolutionBackwardFilterAlgorithmEx;
    convolution::algorithms::workspace<FilterGradient> => cudnnGetConvolutionBackwardFilterWorkspaceSize;
    convolution::run::convolve<FilterGradient> => cudnnConvolutionBackwardFilter;
    convolution::run::fused => cudnnConvolutionBiasActivationForward;

    backend::create => cudnnBackendCreateDescriptor;
    backend::destroy => cudnnBackendDestroyDescriptor;
    backend::initialise => cudnnBackendInitialize;
    backend::finalise => cudnnBackendFinalize;
    backend::set => cudnnBackendSetAttribute;
    backend::get => cudnnBackendGetAttribute;
    backend::execute => cudnnBackendExecute;

    activation_descriptor::set => cudnnSetActivationDescriptor;
    activation_descriptor::get => cudnnGetActivationDescriptor;
    activation_descriptor::set_swish_beta => cudnnSetActivationDescriptorSwishBeta;
    activation_descriptor::swish_beta => cudnnGetActivationDescriptorSwishBeta;
}
