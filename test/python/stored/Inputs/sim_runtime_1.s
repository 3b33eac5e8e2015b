# What the compiler made of this program for sim and runtime version 1, for any x86-64.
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
	subq	$328, %rsp
	movq	%rdi, %r14
	movq	(%rsi), %rbx
	movups	8(%rsi), %xmm0
	movaps	%xmm0, 304(%rsp)
	movups	24(%rsi), %xmm0
	movaps	%xmm0, 288(%rsp)
	movq	40(%rsi), %rax
	movq	%rax, 40(%rsp)
	movq	48(%rsi), %rbp
	movups	56(%rsi), %xmm0
	movaps	%xmm0, 272(%rsp)
	movq	56(%rsi), %r12
	movq	72(%rsi), %r13
	movq	80(%rsi), %r15
	leaq	48(%rsp), %rsi
	movl	$8, %ecx
	movq	%rbx, %rdx
	callq	tileflow_fetch@PLT
	testl	%eax, %eax
	jne	.LBB0_11
	movq	%rbp, 8(%rsp)
	movq	40(%rsp), %rbp
	movq	%r13, 32(%rsp)
	movq	%r15, 16(%rsp)
	movq	%r12, 24(%rsp)
	cvttsd2si	48(%rsp), %r12
	leaq	48(%rsp), %rcx
	movl	$32768, %edx
	movq	%r14, %rdi
	xorl	%esi, %esi
	callq	tileflow_allocate_slot@PLT
	testl	%eax, %eax
	jne	.LBB0_11
	movq	48(%rsp), %rax
	movq	%rax, (%rsp)
	testq	%r12, %r12
	movq	%rbp, %r13
	movq	8(%rsp), %rbp
	jle	.LBB0_3
	.p2align	4
.LBB0_5:
	movq	%rbx, 48(%rsp)
	movaps	304(%rsp), %xmm0
	movups	%xmm0, 56(%rsp)
	movaps	288(%rsp), %xmm0
	movups	%xmm0, 72(%rsp)
	movq	%r13, 88(%rsp)
	movq	%rbp, 96(%rsp)
	movaps	272(%rsp), %xmm0
	movups	%xmm0, 104(%rsp)
	movq	32(%rsp), %rax
	movq	%rax, 120(%rsp)
	movq	(%rsp), %rax
	movq	%rax, 128(%rsp)
	movq	$64, 136(%rsp)
	movq	$64, 144(%rsp)
	movq	$64, 152(%rsp)
	movq	$1, 160(%rsp)
	movq	$0, 168(%rsp)
	movq	$1, 176(%rsp)
	movabsq	$4607182418800017408, %rax
	movq	%rax, 184(%rsp)
	leaq	88(%rsp), %rcx
	xorps	%xmm0, %xmm0
	movups	%xmm0, 120(%rcx)
	movups	%xmm0, 104(%rcx)
	movq	$1, 224(%rsp)
	movq	$1, 232(%rsp)
	movq	$1, 240(%rsp)
	leaq	48(%rsp), %rax
	movq	%rax, 248(%rsp)
	movq	%rcx, 256(%rsp)
	leaq	128(%rsp), %rax
	movq	%rax, 264(%rsp)
	movq	%r14, %rdi
	leaq	176(%rsp), %rsi
	leaq	168(%rsp), %rdx
	callq	tileflow_gemm@PLT
	testl	%eax, %eax
	jne	.LBB0_11
	testb	$1, 168(%rsp)
	je	.LBB0_7
	movq	%r14, %rdi
	leaq	.Ltext.2(%rip), %rsi
	leaq	48(%rsp), %r15
	movq	%r15, %rdx
	callq	tileflow_fault_flag@PLT
	testl	%eax, %eax
	jne	.LBB0_11
	movq	48(%rsp), %rax
	movq	16(%rsp), %rcx
	movq	%rcx, 48(%rsp)
	movq	%rax, 56(%rsp)
	movq	(%rsp), %rax
	movq	%rax, 64(%rsp)
	movq	$64, 72(%rsp)
	movq	$64, 80(%rsp)
	movq	%r13, 88(%rsp)
	movq	%rbp, 96(%rsp)
	movq	24(%rsp), %rax
	movq	%rax, 104(%rsp)
	movl	$1, %edx
	movl	$8, %r8d
	movq	%r14, %rdi
	leaq	.Lkernel.0(%rip), %rsi
	movq	%r15, %rcx
	callq	tileflow_launch@PLT
	testl	%eax, %eax
	jne	.LBB0_11
	movq	%r14, %rdi
	callq	tileflow_end_iteration@PLT
	testl	%eax, %eax
	jne	.LBB0_11
	decq	%r12
	jne	.LBB0_5
.LBB0_3:
	movq	%r14, %rdi
	movq	(%rsp), %rsi
	callq	tileflow_release@PLT
.LBB0_11:
	addq	$328, %rsp
	popq	%rbx
	popq	%r12
	popq	%r13
	popq	%r14
	popq	%r15
	popq	%rbp
	retq
.LBB0_7:
	leaq	.Ltext.3(%rip), %rsi
	movq	%r14, %rdi
	callq	tileflow_fail@PLT
	jmp	.LBB0_11
.Lfunc_end0:
	.size	tileflow_main, .Lfunc_end0-tileflow_main
	.p2align	4
	.type	calls_0_general,@function
calls_0_general:
	pushq	%rbp
	pushq	%r15
	pushq	%r14
	pushq	%r13
	pushq	%r12
	pushq	%rbx
	subq	$40, %rsp
	movq	(%rdi), %r12
	movq	8(%rdi), %r15
	movq	16(%rdi), %r13
	movq	24(%rdi), %rbx
	movq	32(%rdi), %rbp
	movq	40(%rdi), %rax
	movq	%rax, 32(%rsp)
	movq	48(%rdi), %rax
	movq	%rax, 16(%rsp)
	movq	56(%rdi), %rax
	movq	%rax, 24(%rsp)
	callq	tileflow_sim_thread@PLT
	movq	%rax, %r14
	leaq	.Laccess.0(%rip), %rdi
	movq	%r12, %rsi
	movl	$1, %edx
	movl	$1, %ecx
	callq	tileflow_sim_access@PLT
	movq	(%r12), %r12
	testb	$31, %r14b
	je	.LBB1_1
	cmpq	$63, %r12
	jbe	.LBB1_4
	jmp	.LBB1_7
.LBB1_1:
	xorl	%edx, %edx
	cmpq	$64, %r12
	setae	%dl
	leaq	.Laccess.2(%rip), %rdi
	movq	%r15, %rsi
	movl	$1, %ecx
	callq	tileflow_sim_access@PLT
	cmpq	$64, %r12
	jb	.LBB1_4
	movl	$1, (%r15)
	xorps	%xmm0, %xmm0
	jmp	.LBB1_6
.LBB1_4:
	movq	%r12, %r15
	shlq	$9, %r15
	leaq	(%r15,%r13), %rsi
	cmpq	%rbx, %r12
	setb	%al
	testq	%rbp, %rbp
	setne	%cl
	andb	%al, %cl
	movzbl	%cl, %ecx
	leaq	.Laccess.4(%rip), %rdi
	movl	$1, %edx
	callq	tileflow_sim_access@PLT
	testb	$31, %r14b
	jne	.LBB1_7
	movsd	(%r13,%r15), %xmm0
.LBB1_6:
	movsd	%xmm0, 8(%rsp)
	cmpq	$0, 16(%rsp)
	setne	%al
	cmpq	$0, 24(%rsp)
	setne	%cl
	andb	%al, %cl
	movzbl	%cl, %ecx
	leaq	.Laccess.6(%rip), %rdi
	movq	32(%rsp), %rbx
	movq	%rbx, %rsi
	movl	$1, %edx
	callq	tileflow_sim_access@PLT
	movsd	8(%rsp), %xmm0
	movsd	%xmm0, (%rbx)
.LBB1_7:
	addq	$40, %rsp
	popq	%rbx
	popq	%r12
	popq	%r13
	popq	%r14
	popq	%r15
	popq	%rbp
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
	.long	32
	.long	0
	.quad	0
	.size	.Lkernel.0, 32
	.type	.Ltext.7,@object
	.section	.rodata,"a",@progbits
	.p2align	4, 0x0
.Ltext.7:
	.asciz	"calls.mlir:18: 'b'"
	.size	.Ltext.7, 19
	.type	.Laccess.6,@object
	.section	.data.rel.ro,"aw",@progbits
	.p2align	4, 0x0
.Laccess.6:
	.quad	.Ltext.7
	.long	2
	.long	8
	.long	8
	.zero	4
	.size	.Laccess.6, 24
	.type	.Ltext.5,@object
	.section	.rodata,"a",@progbits
	.p2align	4, 0x0
.Ltext.5:
	.asciz	"calls.mlir:17: 't'"
	.size	.Ltext.5, 19
	.type	.Laccess.4,@object
	.section	.data.rel.ro,"aw",@progbits
	.p2align	4, 0x0
.Laccess.4:
	.quad	.Ltext.5
	.long	0
	.long	8
	.long	8
	.zero	4
	.size	.Laccess.4, 24
	.type	.Ltext.3.3,@object
	.section	.rodata,"a",@progbits
	.p2align	4, 0x0
.Ltext.3.3:
	.asciz	"calls.mlir:17: 'temporary'"
	.size	.Ltext.3.3, 27
	.type	.Laccess.2,@object
	.section	.data.rel.ro,"aw",@progbits
	.p2align	4, 0x0
.Laccess.2:
	.quad	.Ltext.3.3
	.long	3
	.long	4
	.long	4
	.zero	4
	.size	.Laccess.2, 24
	.type	.Ltext.1.4,@object
	.section	.rodata,"a",@progbits
	.p2align	4, 0x0
.Ltext.1.4:
	.asciz	"calls.mlir:15: 'at'"
	.size	.Ltext.1.4, 20
	.type	.Laccess.0,@object
	.section	.data.rel.ro,"aw",@progbits
	.p2align	4, 0x0
.Laccess.0:
	.quad	.Ltext.1.4
	.long	0
	.long	8
	.long	8
	.zero	4
	.size	.Laccess.0, 24
	.section	".note.GNU-stack","",@progbits
