"""The entries of the Arm Compute Library's operator list, by family."""

FAMILIES = {
    "Arithmetic": (
        "ArithmeticAddition ArithmeticSubtraction PixelWiseMultiplication ElementwiseOperations "
        "AddMulAdd PReluLayer Select"
    ),
    "Unary": ("ActivationLayer ElementwiseUnaryLayer Floor"),
    "Comparison and logic": (
        "Comparison Logical LogicalAnd LogicalOr LogicalNot BitwiseAnd BitwiseOr BitwiseXor "
        "BitwiseNot"
    ),
    "Convolution": (
        "ConvolutionLayer GEMMConvolutionLayer GEMMConv2d DirectConvolutionLayer "
        "WinogradConvolutionLayer FFTConvolutionLayer DepthwiseConvolutionLayer Conv3D"
    ),
    "Transposed convolution": (
        "DeconvolutionLayer DirectDeconvolutionLayer GEMMDeconvolutionLayer "
        "DeconvolutionLayerUpsample"
    ),
    "Matrix": ("GEMM MatMul FullyConnectedLayer GEMMLowpMatrixMultiplyCore GEMMLowpOutputStage"),
    "Weight preparation": ("ConvertFullyConnectedWeights FuseBatchNormalization ReorderLayer"),
    "Pooling and resizing": ("PoolingLayer Pooling3dLayer MaxUnpoolingLayer Scale CropResize Crop"),
    "Normalization": (
        "BatchNormalizationLayer InstanceNormalizationLayer L2NormalizeLayer "
        "MeanStdDevNormalizationLayer NormalizationLayer NormalizePlanarYUVLayer SoftmaxLayer"
    ),
    "Reduction": ("ReductionOperation ReduceMean ArgMinMaxLayer TopKV"),
    "Recurrent": ("RNNLayer LSTMLayer LSTMLayerQuantized QLSTMLayer"),
    "Detection": (
        "BoundingBoxTransform GenerateProposalsLayer PriorBoxLayer ROIAlignLayer "
        "ROIPoolingLayer DetectionPostProcessLayer"
    ),
    "Type conversion": ("Cast DepthConvertLayer QuantizationLayer DequantizationLayer"),
    "Data movement": (
        "BatchToSpaceLayer SpaceToBatchLayer DepthToSpaceLayer SpaceToDepthLayer "
        "ChannelShuffleLayer ReorgLayer ConcatenateLayer Split StackLayer Unstack Slice "
        "StridedSlice Gather Scatter Tile Reverse PadLayer Permute Transpose ReshapeLayer "
        "FlattenLayer Copy"
    ),
    "Generators and FFT": ("Fill FillBorder Range FFT1D FFT2D"),
}
ENTRIES = [name for names in FAMILIES.values() for name in names.split()]

# Why an entry has no call.
LEFT_OUT = {
    "ReorderLayer": "Its blocked weight layouts are those of Arm's kernels. Twite packs its own.",
}
