// RUN: sed 's/!t/bf16/g' %s | tileflow-opt --tileflow-pipeline='stage=ptx widths=4,256' | sed 's/\\0A/\n/g' \
// RUN:   | FileCheck %s -DT=bf16 --check-prefixes=CHECK,BF16 --implicit-check-not=fma.
// RUN: sed 's/!t/f16/g' %s | tileflow-opt --tileflow-pipeline='stage=ptx widths=4,256' | sed 's/\\0A/\n/g' \
// RUN:   | FileCheck %s -DT=f16 --implicit-check-not=fma.rn.f16

// CHECK-LABEL: .entry pairs_0_aligned(

// The loop carries its maxima in pairs, though the program asks for f32.
// CHECK-NOT: max.NaN.f32
// CHECK-COUNT-4: max.NaN.[[T]]x2
// CHECK-NOT: cvt
// CHECK: bra

// CHECK: sub.rn.[[T]]x2
// BF16-NOT: cvt.f32.bf16
// BF16: and.b32 {{.*}}, -65536;
// CHECK-COUNT-8: ex2.approx.ftz.f32
// CHECK-COUNT-4: cvt.rn.[[T]]x2.f32
// CHECK-NOT: div.rn

// The product is narrowed, and is rounded before it is added.
// CHECK-COUNT-4: mul.rn.[[T]]x2
// CHECK-COUNT-4: add.rn.[[T]]x2
// CHECK-NOT: prmt
// CHECK: st.global.v4.b32

func.func @pairs(%X: memref<?x?x!t>, %Y: memref<?x?x!t>, %m: index, %n: index) {
  %lowest = arith.constant 0xff800000 : f32
  df.map (%i) in (%m) {
    %largest = df.map (%j) in (%n) reduce(maximumf %lowest : f32) {
      %x = df.read %X[%i, %j] : memref<?x?x!t>
      %wide = arith.extf %x : !t to f32
      df.yield %wide : f32
    }
    %shift = arith.truncf %largest : f32 to !t
    df.map (%j) in (%n) {
      %x = df.read %X[%i, %j] : memref<?x?x!t>
      %difference = arith.subf %x, %shift : !t
      %power = math.exp %difference : !t
      %quotient = arith.divf %power, %shift : !t
      %a = arith.extf %quotient : !t to f32
      %b = arith.extf %x : !t to f32
      %product = arith.mulf %a, %b : f32
      %rounded = arith.truncf %product : f32 to !t
      %y = arith.addf %rounded, %x : !t
      df.write %y, %Y[%i, %j] : memref<?x?x!t>
    }
  }
  return
}
