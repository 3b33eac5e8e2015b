# What the compiler made of this program for cpu and runtime version 1, for any x86-64.
#
# !M = memref<64x64xf64>
# func.func @calls(%a: !M {df.name = "a"}, %b: !M {df.name = "b"}, %at: memref<i64> {df.name = "at"}) {
#   %c0 = arith.constant 0 : index
#   %c1 = arith.constant 1 : index
#   %one = arith.constant 1.0 : f64
#   %zero = arith.constant 0.0 : f64
#   %t = df.transient "t"() : !M
#   %first = df.read %a[0, 0] : !M
#   %steps = arith.fptosi %first : f64 to i64
#   %n = arith.index_cast %steps : i64 to index
#   scf.for %step = %c0 to %n step %c1 {
#     %done = df.gemm %a, %b into %t batch 0 alpha(%one) beta(%zero) : (f64), (f64), !M, !M, !M
#     df.assert %done, "no BLAS"
#     df.map {
#       %i = df.read %at[] : memref<i64>
#       %j = arith.index_cast %i : i64 to index
#       %x = df.read %t[%j, 0] : !M
#       df.write %x, %b[0, 0] : !M
#     }
#   }
#   return
# }

	.text
	.globl	tileflow_main
	.p2align	4
	.type	tileflow_main,@function
tileflow_main:
	pushq	%rbp
	pushq	%r15
	pushq	%r14
	pushq	%r13
	pushq	%r12
	pushq	%rbx
	subq	$312, %rsp
	movq	%rdi, %rbx
	movq	(%rsi), %r14
	movups	8(%rsi), %xmm0
	movaps	%xmm0, 288(%rsp)
	movups	24(%rsi), %xmm0
	movaps	%xmm0, 272(%rsp)
	movq	40(%rsi), %r13
	movups	48(%rsi), %xmm0
	movaps	%xmm0, 256(%rsp)
	movups	64(%rsi), %xmm0
	movaps	%xmm0, 240(%rsp)
	movq	80(%rsi), %r12
	leaq	16(%rsp), %rsi
	movl	$8, %ecx
	movq	%r14, %rdx
	callq	tileflow_fetch@PLT
	testl	%eax, %eax
	jne	.LBB0_11
	cvttsd2si	16(%rsp), %r15
	leaq	16(%rsp), %rcx
	movl	$32768, %edx
	movq	%rbx, %rdi
	xorl	%esi, %esi
	callq	tileflow_allocate_slot@PLT
	testl	%eax, %eax
	jne	.LBB0_11
	movq	%r12, 8(%rsp)
	movq	16(%rsp), %r12
	testq	%r15, %r15
	jle	.LBB0_3
	.p2align	4
.LBB0_5:
	movq	%r14, 16(%rsp)
	movaps	288(%rsp), %xmm0
	movups	%xmm0, 24(%rsp)
	movaps	272(%rsp), %xmm0
	movups	%xmm0, 40(%rsp)
	movq	%r13, 56(%rsp)
	movaps	256(%rsp), %xmm0
	movups	%xmm0, 64(%rsp)
	movaps	240(%rsp), %xmm0
	movups	%xmm0, 80(%rsp)
	movq	%r12, 96(%rsp)
	movq	$64, 104(%rsp)
	movq	$64, 112(%rsp)
	movq	$64, 120(%rsp)
	movq	$1, 128(%rsp)
	movq	$0, 136(%rsp)
	movq	$1, 144(%rsp)
	movabsq	$4607182418800017408, %rax
	movq	%rax, 152(%rsp)
	leaq	56(%rsp), %rcx
	xorps	%xmm0, %xmm0
	movups	%xmm0, 120(%rcx)
	movups	%xmm0, 104(%rcx)
	movq	$1, 192(%rsp)
	movq	$1, 200(%rsp)
	movq	$1, 208(%rsp)
	leaq	16(%rsp), %rax
	movq	%rax, 216(%rsp)
	movq	%rcx, 224(%rsp)
	leaq	96(%rsp), %rax
	movq	%rax, 232(%rsp)
	movq	%rbx, %rdi
	leaq	144(%rsp), %rsi
	leaq	136(%rsp), %rdx
	callq	tileflow_gemm@PLT
	testl	%eax, %eax
	jne	.LBB0_11
	testb	$1, 136(%rsp)
	je	.LBB0_7
	movq	%rbx, %rdi
	leaq	.Ltext.2(%rip), %rsi
	leaq	16(%rsp), %rbp
	movq	%rbp, %rdx
	callq	tileflow_fault_flag@PLT
	testl	%eax, %eax
	jne	.LBB0_11
	movq	16(%rsp), %rax
	movq	8(%rsp), %rcx
	movq	%rcx, 16(%rsp)
	movq	%rax, 24(%rsp)
	movq	%r12, 32(%rsp)
	movq	%r13, 40(%rsp)
	movl	$1, %edx
	movl	$4, %r8d
	movq	%rbx, %rdi
	leaq	.Lkernel.0(%rip), %rsi
	movq	%rbp, %rcx
	callq	tileflow_launch@PLT
	testl	%eax, %eax
	jne	.LBB0_11
	movq	%rbx, %rdi
	callq	tileflow_end_iteration@PLT
	testl	%eax, %eax
	jne	.LBB0_11
	decq	%r15
	jne	.LBB0_5
.LBB0_3:
	movq	%rbx, %rdi
	movq	%r12, %rsi
	callq	tileflow_release@PLT
.LBB0_11:
	addq	$312, %rsp
	popq	%rbx
	popq	%r12
	popq	%r13
	popq	%r14
	popq	%r15
	popq	%rbp
	retq
.LBB0_7:
	leaq	.Ltext.3(%rip), %rsi
	movq	%rbx, %rdi
	callq	tileflow_fail@PLT
	jmp	.LBB0_11
.Lfunc_end0:
	.size	tileflow_main, .Lfunc_end0-tileflow_main
	.p2align	4
	.type	calls_0_general,@function
calls_0_general:
	subq	%rsi, %rdx
	jle	.LBB1_6
	movq	(%rdi), %rax
	movq	8(%rdi), %rcx
	movq	16(%rdi), %rsi
	movq	24(%rdi), %rdi
	jmp	.LBB1_2
	.p2align	4
.LBB1_4:
	shlq	$9, %r8
	movsd	(%rsi,%r8), %xmm0
.LBB1_5:
	movsd	%xmm0, (%rdi)
	decq	%rdx
	je	.LBB1_6
.LBB1_2:
	movq	(%rax), %r8
	cmpq	$64, %r8
	jb	.LBB1_4
	movl	$1, (%rcx)
	xorps	%xmm0, %xmm0
	jmp	.LBB1_5
.LBB1_6:
	retq
.Lfunc_end1:
	.size	calls_0_general, .Lfunc_end1-calls_0_general
	.type	tileflow_kernels,@object
	.section	.data.rel.ro,"aw",@progbits
	.globl	tileflow_kernels
	.p2align	3, 0x0
tileflow_kernels:
	.quad	.Lkernel.0
	.quad	0
	.size	tileflow_kernels, 16
	.type	.Ltext.3,@object
	.section	.rodata,"a",@progbits
	.p2align	4, 0x0
.Ltext.3:
	.asciz	"calls.mlir:13: no BLAS"
	.size	.Ltext.3, 23
	.type	.Ltext.2,@object
	.p2align	4, 0x0
.Ltext.2:
	.asciz	"calls.mlir:17: an index is out of range for 't'"
	.size	.Ltext.2, 48
	.type	.Ltext.1,@object
.Ltext.1:
	.asciz	"calls_0_general"
	.size	.Ltext.1, 16
	.type	.Lkernel.0,@object
	.data
	.p2align	4, 0x0
.Lkernel.0:
	.quad	.Ltext.1
	.quad	calls_0_general
	.long	1
	.long	0
	.quad	0
	.size	.Lkernel.0, 32
	.section	".note.GNU-stack","",@progbits
