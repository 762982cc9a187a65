// Embeds what nvcc made of kernels.cu. So nothing of CUDA's is linked, or runs at start-up.

asm(".pushsection .rodata\n"
    ".balign 16\n"
    ".global copse_kernel_image\n"
    ".hidden copse_kernel_image\n"
    "copse_kernel_image:\n"
    ".incbin \"" COPSE_KERNEL_IMAGE
    "\"\n"
    ".popsection");
