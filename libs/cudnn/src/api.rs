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
    convolution::run::bias_gradient => cudnnConvolutionBackwardBias;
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

    descriptor::create => cudnnCreateOpTensorDescriptor cudnnCreateReduceTensorDescriptor
        cudnnCreatePoolingDescriptor cudnnCreateLRNDescriptor cudnnCreateDropoutDescriptor
        cudnnCreateSpatialTransformerDescriptor cudnnCreateCTCLossDescriptor cudnnCreateRNNDescriptor
        cudnnCreateRNNDataDescriptor;
    descriptor::destroy => cudnnDestroyOpTensorDescriptor cudnnDestroyReduceTensorDescriptor
        cudnnDestroyPoolingDescriptor cudnnDestroyLRNDescriptor cudnnDestroyDropoutDescriptor
        cudnnDestroySpatialTransformerDescriptor cudnnDestroyCTCLossDescriptor cudnnDestroyRNNDescriptor
        cudnnDestroyRNNDataDescriptor;

    layers::arithmetic::transform => cudnnTransformTensor;
    layers::arithmetic::add => cudnnAddTensor;
    layers::arithmetic::scale => cudnnScaleTensor;
    layers::arithmetic::set => cudnnSetTensor;
    layers::arithmetic::set_operator => cudnnSetOpTensorDescriptor;
    layers::arithmetic::get_operator => cudnnGetOpTensorDescriptor;
    layers::arithmetic::operate => cudnnOpTensor;

    layers::reduction::set => cudnnSetReduceTensorDescriptor;
    layers::reduction::get => cudnnGetReduceTensorDescriptor;
    layers::reduction::index_bytes => cudnnGetReductionIndicesSize;
    layers::reduction::workspace_bytes => cudnnGetReductionWorkspaceSize;
    layers::reduction::reduce => cudnnReduceTensor;

    layers::activation::forward => cudnnActivationForward;
    layers::activation::backward => cudnnActivationBackward;

    layers::softmax::forward => cudnnSoftmaxForward;
    layers::softmax::backward => cudnnSoftmaxBackward;

    layers::pooling::set_2d => cudnnSetPooling2dDescriptor;
    layers::pooling::set => cudnnSetPoolingNdDescriptor;
    layers::pooling::get_2d => cudnnGetPooling2dDescriptor;
    layers::pooling::get => cudnnGetPoolingNdDescriptor;
    layers::pooling::output_sizes_2d => cudnnGetPooling2dForwardOutputDim;
    layers::pooling::output_sizes => cudnnGetPoolingNdForwardOutputDim;
    layers::pooling::forward => cudnnPoolingForward;
    layers::pooling::backward => cudnnPoolingBackward;

    layers::response_norm::set => cudnnSetLRNDescriptor;
    layers::response_norm::get => cudnnGetLRNDescriptor;
    layers::response_norm::forward => cudnnLRNCrossChannelForward;
    layers::response_norm::backward => cudnnLRNCrossChannelBackward;

    layers::batch_norm::derive => cudnnDeriveBNTensorDescriptor;
    layers::batch_norm::infer => cudnnBatchNormalizationForwardInference;
    layers::batch_norm::training_bytes => cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize;
    layers::batch_norm::backward_bytes => cudnnGetBatchNormalizationBackwardExWorkspaceSize;
    layers::batch_norm::reserve_bytes => cudnnGetBatchNormalizationTrainingExReserveSpaceSize;
    layers::batch_norm::train => cudnnBatchNormalizationForwardTraining;
    layers::batch_norm::train_fused => cudnnBatchNormalizationForwardTrainingEx;
    layers::batch_norm::backward => cudnnBatchNormalizationBackward;
    layers::batch_norm::backward_fused => cudnnBatchNormalizationBackwardEx;

    layers::normalization::derive => cudnnDeriveNormTensorDescriptor;
    layers::normalization::infer => cudnnNormalizationForwardInference;
    layers::normalization::training_bytes => cudnnGetNormalizationForwardTrainingWorkspaceSize;
    layers::normalization::backward_bytes => cudnnGetNormalizationBackwardWorkspaceSize;
    layers::normalization::reserve_bytes => cudnnGetNormalizationTrainingReserveSpaceSize;
    layers::normalization::train => cudnnNormalizationForwardTraining;
    layers::normalization::backward => cudnnNormalizationBackward;

    layers::dropout::state_bytes => cudnnDropoutGetStatesSize;
    layers::dropout::reserve_bytes => cudnnDropoutGetReserveSpaceSize;
    layers::dropout::set => cudnnSetDropoutDescriptor;
    layers::dropout::restore => cudnnRestoreDropoutDescriptor;
    layers::dropout::get => cudnnGetDropoutDescriptor;
    layers::dropout::FORWARD => cudnnDropoutForward;
    layers::dropout::BACKWARD => cudnnDropoutBackward;

    layers::spatial::set => cudnnSetSpatialTransformerNdDescriptor;
    layers::spatial::grid => cudnnSpatialTfGridGeneratorForward;
    layers::spatial::grid_backward => cudnnSpatialTfGridGeneratorBackward;
    layers::spatial::sample => cudnnSpatialTfSamplerForward;
    layers::spatial::sample_backward => cudnnSpatialTfSamplerBackward;

    layers::ctc::set_precision => cudnnSetCTCLossDescriptor;
    layers::ctc::set_modes => cudnnSetCTCLossDescriptorEx;
    layers::ctc::set => cudnnSetCTCLossDescriptor_v8 cudnnSetCTCLossDescriptor_v9;
    layers::ctc::get_precision => cudnnGetCTCLossDescriptor;
    layers::ctc::get_modes => cudnnGetCTCLossDescriptorEx;
    layers::ctc::get => cudnnGetCTCLossDescriptor_v8 cudnnGetCTCLossDescriptor_v9;
    layers::ctc::workspace_bytes => cudnnGetCTCLossWorkspaceSize;
    layers::ctc::workspace_bytes_v8 => cudnnGetCTCLossWorkspaceSize_v8;
    layers::ctc::loss => cudnnCTCLoss;
    layers::ctc::loss_v8 => cudnnCTCLoss_v8;

    layers::rnn_data::set => cudnnSetRNNDataDescriptor;
    layers::rnn_data::get => cudnnGetRNNDataDescriptor;

    layers::rnn_descriptor::set => cudnnSetRNNDescriptor_v8;
    layers::rnn_descriptor::get => cudnnGetRNNDescriptor_v8;
    layers::rnn_descriptor::set_clip_v8 => cudnnRNNSetClip_v8;
    layers::rnn_descriptor::set_clip => cudnnRNNSetClip_v9;
    layers::rnn_descriptor::clip_v8 => cudnnRNNGetClip_v8;
    layers::rnn_descriptor::clip => cudnnRNNGetClip_v9;
    layers::rnn_descriptor::build => cudnnBuildRNNDynamic;
    layers::rnn_descriptor::weight_bytes => cudnnGetRNNWeightSpaceSize;
    layers::rnn_descriptor::weights => cudnnGetRNNWeightParams;

    layers::recurrent::temporary_bytes => cudnnGetRNNTempSpaceSizes;
    layers::recurrent::forward => cudnnRNNForward;
    layers::recurrent::backward_data => cudnnRNNBackwardData_v8;
    layers::recurrent::backward_weights => cudnnRNNBackwardWeights_v8;
}
