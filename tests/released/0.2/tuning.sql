PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE problems (
    id             INTEGER PRIMARY KEY,
    key            TEXT NOT NULL UNIQUE,
    m              INTEGER NOT NULL, -- D[m,n] = A[m,k] * B[k,n], for each of `batch` entries
    n              INTEGER NOT NULL,
    k              INTEGER NOT NULL,
    batch          INTEGER NOT NULL,
    layout         TEXT NOT NULL,    -- the orders of A, B and D: r or c each
    type           TEXT NOT NULL,    -- of A and B
    out            TEXT NOT NULL,    -- of D
    align_a        INTEGER NOT NULL, -- the bytes, up to 16, that divide the operand's address and strides
    align_b        INTEGER NOT NULL,
    align_d        INTEGER NOT NULL,
    bias           TEXT NOT NULL,    -- none, row or column
    bias_type      TEXT,             -- NULL without a bias
    activation     TEXT NOT NULL,    -- none, relu, gelu_tanh, gelu_erf or silu
    c_type         TEXT,             -- of C; NULL where it is D's
    scale_a        TEXT NOT NULL,    -- what shares a scale: none, tensor, channel, 1x32, 1x64, 1x128 or 128x128
    scale_b        TEXT NOT NULL,
    device_factors INTEGER NOT NULL, -- 1 if alpha or beta is in device memory, else 0
    gated          INTEGER NOT NULL, -- 1 if B has 2 n columns, a gate's and an up projection's
    grouped        INTEGER NOT NULL, -- 1 if the m rows are divided among `batch` matrices B
    reproducible   INTEGER NOT NULL  -- 1 if only kernels that all give the same bits could be chosen
);
INSERT INTO problems VALUES(1,'16x6144x4096x1 rcr bf16 bf16 16,16,16',16,6144,4096,1,'rcr','bf16','bf16',16,16,16,'none',NULL,'none',NULL,'none','none',0,0,0,0);
INSERT INTO problems VALUES(2,'4096x4096x4096x1 rcr bf16 bf16 16,16,16 reproducible',4096,4096,4096,1,'rcr','bf16','bf16',16,16,16,'none',NULL,'none',NULL,'none','none',0,0,0,1);
INSERT INTO problems VALUES(3,'50x769x301x3 rrr f16 f32 4,2,4 bias=column bias_type=f32 activation=relu',769,50,301,3,'ccc','f16','f32',2,4,4,'row','f32','relu',NULL,'none','none',0,0,0,0);
INSERT INTO problems VALUES(4,'512x3072x768x1 rrr f16 f16 16,16,16 bias=column bias_type=f16 activation=gelu_tanh c_type=f32 device_factors',512,3072,768,1,'rrr','f16','f16',16,16,16,'column','f16','gelu_tanh','f32','none','none',1,0,0,0);
INSERT INTO problems VALUES(5,'512x4096x4096x1 rcr e4m3xe5m2fast e4m3 16,16,16 bias=column bias_type=bf16 activation=gelu_erf c_type=f16 scale_a=tensor scale_b=tensor',512,4096,4096,1,'rcr','e4m3xe5m2fast','e4m3',16,16,16,'column','bf16','gelu_erf','f16','tensor','tensor',0,0,0,0);
INSERT INTO problems VALUES(6,'4096x512x4096x1 rcr e4m3 bf16 16,16,16 scale_a=1x128 scale_b=128x128',512,4096,4096,1,'rcc','e4m3','bf16',16,16,16,'none',NULL,'none',NULL,'128x128','1x128',0,0,0,0);
INSERT INTO problems VALUES(7,'64x1024x1024x1 rcr u8xi8 f16 16,16,16 scale_a=channel scale_b=tensor',64,1024,1024,1,'rcr','u8xi8','f16',16,16,16,'none',NULL,'none',NULL,'channel','tensor',0,0,0,0);
INSERT INTO problems VALUES(8,'16x14336x4096x1 rcr bf16xi4 bf16 16,16,16 activation=silu scale_b=1x64 gated',16,14336,4096,1,'rcr','bf16xi4','bf16',16,16,16,'none',NULL,'silu',NULL,'none','1x64',0,1,0,0);
INSERT INTO problems VALUES(9,'1x4096x4096x1 rcr f16xu8 f16 16,16,16 scale_b=1x32',1,4096,4096,1,'rcr','f16xu8','f16',16,16,16,'none',NULL,'none',NULL,'none','1x32',0,0,0,0);
INSERT INTO problems VALUES(10,'256x768x2048x128 rcr bf16 bf16 16,16,16 grouped',256,768,2048,128,'rcr','bf16','bf16',16,16,16,'none',NULL,'none',NULL,'none','none',0,0,1,0);
INSERT INTO problems VALUES(11,'300x200x1000x1 rcr tf32 f32 16,16,16',300,200,1000,1,'rcr','tf32','f32',16,16,16,'none',NULL,'none',NULL,'none','none',0,0,0,0);
INSERT INTO problems VALUES(12,'300x200x1000x1 rcr f32split f32 16,16,16',300,200,1000,1,'rcr','f32split','f32',16,16,16,'none',NULL,'none',NULL,'none','none',0,0,0,0);
INSERT INTO problems VALUES(13,'64x64x16384x1 rrr f64 f64 16,16,16',64,64,16384,1,'rrr','f64','f64',16,16,16,'none',NULL,'none',NULL,'none','none',0,0,0,0);
INSERT INTO problems VALUES(14,'128x128x1024x1 rcr b1xor i32 16,16,16',128,128,1024,1,'rcr','b1xor','i32',16,16,16,'none',NULL,'none',NULL,'none','none',0,0,0,0);
INSERT INTO problems VALUES(15,'1x4096x4096x1 rcr bf16 bf16 16,16,16',1,4096,4096,1,'rcr','bf16','bf16',16,16,16,'none',NULL,'none',NULL,'none','none',0,0,0,0);
INSERT INTO problems VALUES(16,'2048x2048x256x1 rrr f64 f64 16,16,16 addend',2048,2048,256,1,'ccc','f64','f64',16,16,16,'none',NULL,'none',NULL,'none','none',0,0,0,0);
INSERT INTO problems VALUES(17,'512x3072x768x1 rcr bf16 bf16 16,16,16 epilogue=t0 = acc + x0:column:f32; store(x1:matrix:bf16, t0); gelu(t0) * x2:matrix:bf16',512,3072,768,1,'rcr','bf16','bf16',16,16,16,'none',NULL,'none',NULL,'none','none',0,0,0,0);
INSERT INTO problems VALUES(18,'256x2880x2880x32 rcr bf16xe2m1 bf16 16,16,16 activation=silu scale_b=1x32 gated grouped gathered',256,2880,2880,32,'rcr','bf16xe2m1','bf16',16,16,16,'none',NULL,'silu',NULL,'none','1x32',0,1,1,0);
INSERT INTO problems VALUES(19,'64x4096x4096x1 rcr f16xe2m1 f16 16,16,16 scale_b=1x16',64,4096,4096,1,'rcr','f16xe2m1','f16',16,16,16,'none',NULL,'none',NULL,'none','1x16',0,0,0,0);
INSERT INTO problems VALUES(20,'8x4096x4096x1 rcr bf16xe4m3 bf16 16,16,16 scale_b=channel',8,4096,4096,1,'rcr','bf16xe4m3','bf16',16,16,16,'none',NULL,'none',NULL,'none','channel',0,0,0,0);
INSERT INTO problems VALUES(21,'512x4096x4096x1 rcr e4m3xu4 bf16 16,16,16 scale_b=1x128',512,4096,4096,1,'rcr','e4m3xu4','bf16',16,16,16,'none',NULL,'none',NULL,'none','1x128',0,0,0,0);
INSERT INTO problems VALUES(22,'8x8x8x100000 rrr f32 f32 16,16,16 pointers',8,8,8,100000,'ccc','f32','f32',16,16,16,'none',NULL,'none',NULL,'none','none',0,0,0,0);
INSERT INTO problems VALUES(23,'200x300x1000x1 rrr cf32 cf32 16,16,16',300,200,1000,1,'ccc','cf32','cf32',16,16,16,'none',NULL,'none',NULL,'none','none',0,0,0,0);
INSERT INTO problems VALUES(24,'200x300x1000x1 rcr cf64 cf64 16,16,16',300,200,1000,1,'rcc','cf64','cf64',16,16,16,'none',NULL,'none',NULL,'none','none',0,0,0,0);
INSERT INTO problems VALUES(25,'4096x4096x4096x1 rrr f64split f64 16,16,16',4096,4096,4096,1,'ccc','f64split','f64',16,16,16,'none',NULL,'none',NULL,'none','none',0,0,0,0);
CREATE TABLE winners (
    id              INTEGER PRIMARY KEY,
    problem_id      INTEGER NOT NULL REFERENCES problems,
    arch            TEXT NOT NULL,    -- the compiler's target, as in sm_90a
    device          TEXT NOT NULL,    -- the GPU's name, as the driver gives it
    family          TEXT NOT NULL,
    params          TEXT NOT NULL,    -- a JSON object of whole numbers, by knob name
    fallback_family TEXT,             -- the fastest that needs no workspace, where the winner needs some
    fallback_params TEXT,
    state           TEXT NOT NULL,    -- in falling rank: pinned, measured, provisional, estimated
    search_version  INTEGER NOT NULL, -- within a state, the newer ranks higher
    effort          TEXT,             -- and then, in falling rank: exhaustive, default, quick
    time_us         REAL CHECK (time_us > 0), -- of one call; NULL if it was not timed
    stored_at       TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP, -- in UTC; breaks ties of rank between files

    -- problems.key in parts, by which a size that has no choice finds its neighbours.
    kind            TEXT NOT NULL,    -- all but the sizes
    key_m           INTEGER NOT NULL,
    key_n           INTEGER NOT NULL,
    key_k           INTEGER NOT NULL,
    key_batch       INTEGER NOT NULL,
    cell            TEXT NOT NULL,    -- the sizes, each rounded up to a power of two
    UNIQUE (problem_id, arch, device)
);
INSERT INTO winners VALUES(1,1,'sm_90a','NVIDIA H100 80GB HBM3','skinny','{"repack_a":0,"repack_b":0,"swap":1,"tile_n":16,"tile_m":16,"tile_k_bytes":256,"warps":4,"stages":2,"reduce":0,"split_k":1,"blocks_per_sm":3,"prefetch_mib":16,"dependent_launch":2}',NULL,NULL,'measured',3,'default',2.5,'2027-01-02 18:12:23','rcr bf16 bf16 16,16,16',16,6144,4096,1,'16x8192x4096x1');
INSERT INTO winners VALUES(2,2,'sm_90a','NVIDIA H100 80GB HBM3','hopper','{"repack_a":0,"repack_b":0,"swap":0,"consumers":2,"ping_pong":0,"tile_m":128,"tile_n":256,"tile_k_bytes":128,"swizzle_bytes":128,"cluster_m":1,"cluster_n":1,"blocks_per_sm":1,"reduce":0,"split_k":1,"stream_waves":0,"persistent":1,"defer_stores":0,"slab_buffers":2,"stages":4,"bands_are_columns":0,"band_tiles":16,"dependent_launch":1}',NULL,NULL,'pinned',3,'exhaustive',5.0,'2027-01-02 18:12:23','rcr bf16 bf16 16,16,16 reproducible',4096,4096,4096,1,'4096x4096x4096x1');
INSERT INTO winners VALUES(3,3,'sm_90a','NVIDIA H100 80GB HBM3','hopper','{"repack_a":1,"repack_b":1,"swap":1,"consumers":1,"ping_pong":0,"tile_m":64,"tile_n":24,"tile_k_bytes":128,"swizzle_bytes":128,"cluster_m":1,"cluster_n":1,"blocks_per_sm":2,"reduce":0,"split_k":1,"stream_waves":0,"persistent":0,"defer_stores":0,"slab_buffers":4,"stages":5,"bands_are_columns":1,"band_tiles":3,"dependent_launch":1}','hopper','{"repack_a":0,"repack_b":0,"swap":1,"k_in_order":1,"consumers":1,"ping_pong":0,"tile_m":64,"tile_n":16,"tile_k_bytes":128,"swizzle_bytes":128,"cluster_m":1,"cluster_n":1,"blocks_per_sm":2,"reduce":0,"split_k":1,"stream_waves":0,"persistent":0,"defer_stores":0,"slab_buffers":4,"stages":5,"bands_are_columns":1,"band_tiles":4,"dependent_launch":1}','provisional',3,'default',7.5,'2027-01-02 18:12:23','rrr f16 f32 4,2,4 bias=column bias_type=f32 activation=relu',50,769,301,3,'64x1024x512x4');
INSERT INTO winners VALUES(4,4,'sm_90a','NVIDIA H100 80GB HBM3','hopper','{"repack_a":0,"repack_b":0,"swap":1,"consumers":3,"ping_pong":0,"tile_m":192,"tile_n":64,"tile_k_bytes":128,"swizzle_bytes":128,"cluster_m":1,"cluster_n":1,"blocks_per_sm":1,"reduce":0,"split_k":1,"stream_waves":0,"persistent":0,"defer_stores":0,"slab_buffers":4,"stages":7,"bands_are_columns":1,"band_tiles":8,"dependent_launch":1}',NULL,NULL,'estimated',3,'quick',NULL,'2027-01-02 18:12:24','rrr f16 f16 16,16,16 bias=column bias_type=f16 activation=gelu_tanh c_type=f32 device_factors',512,3072,768,1,'512x4096x1024x1');
INSERT INTO winners VALUES(5,5,'sm_90a','NVIDIA H100 80GB HBM3','hopper','{"repack_a":0,"repack_b":0,"swap":0,"consumers":2,"ping_pong":0,"tile_m":128,"tile_n":128,"tile_k_bytes":128,"swizzle_bytes":128,"cluster_m":1,"cluster_n":1,"blocks_per_sm":1,"reduce":0,"split_k":1,"stream_waves":0,"persistent":0,"defer_stores":0,"slab_buffers":4,"stages":7,"bands_are_columns":0,"band_tiles":4,"dependent_launch":0}',NULL,NULL,'measured',3,'default',12.5,'2027-01-02 18:12:24','rcr e4m3xe5m2fast e4m3 16,16,16 bias=column bias_type=bf16 activation=gelu_erf c_type=f16 scale_a=tensor scale_b=tensor',512,4096,4096,1,'512x4096x4096x1');
INSERT INTO winners VALUES(6,6,'sm_90a','NVIDIA H100 80GB HBM3','hopper','{"repack_a":0,"repack_b":0,"swap":0,"consumers":2,"ping_pong":0,"tile_m":128,"tile_n":128,"tile_k_bytes":256,"swizzle_bytes":128,"cluster_m":1,"cluster_n":1,"blocks_per_sm":1,"reduce":0,"split_k":1,"stream_waves":0,"persistent":0,"defer_stores":0,"slab_buffers":4,"stages":3,"bands_are_columns":1,"band_tiles":4,"dependent_launch":0}',NULL,NULL,'measured',3,'default',15.0,'2027-01-02 18:12:25','rcr e4m3 bf16 16,16,16 scale_a=1x128 scale_b=128x128',4096,512,4096,1,'4096x512x4096x1');
INSERT INTO winners VALUES(7,7,'sm_90a','NVIDIA H100 80GB HBM3','hopper','{"repack_a":0,"repack_b":0,"swap":1,"consumers":1,"ping_pong":0,"tile_m":64,"tile_n":16,"tile_k_bytes":128,"swizzle_bytes":128,"cluster_m":1,"cluster_n":1,"blocks_per_sm":2,"reduce":0,"split_k":1,"stream_waves":0,"persistent":0,"defer_stores":0,"slab_buffers":4,"stages":8,"bands_are_columns":1,"band_tiles":4,"dependent_launch":1}',NULL,NULL,'measured',3,'default',17.5,'2027-01-02 18:12:25','rcr u8xi8 f16 16,16,16 scale_a=channel scale_b=tensor',64,1024,1024,1,'64x1024x1024x1');
INSERT INTO winners VALUES(8,8,'sm_90a','NVIDIA H100 80GB HBM3','skinny','{"repack_a":0,"repack_b":0,"swap":1,"tile_n":16,"tile_m":32,"tile_k_bytes":256,"warps":8,"stages":2,"reduce":0,"split_k":1,"blocks_per_sm":2,"prefetch_mib":16,"dependent_launch":2}',NULL,NULL,'estimated',3,'quick',NULL,'2027-01-02 18:12:25','rcr bf16xi4 bf16 16,16,16 activation=silu scale_b=1x64 gated',16,14336,4096,1,'16x16384x4096x1');
INSERT INTO winners VALUES(9,9,'sm_90a','NVIDIA H100 80GB HBM3','skinny','{"repack_a":0,"repack_b":0,"swap":1,"tile_n":4,"tile_m":32,"tile_k_bytes":256,"warps":8,"stages":3,"reduce":0,"split_k":1,"blocks_per_sm":1,"prefetch_mib":16,"dependent_launch":2}',NULL,NULL,'measured',3,'default',22.5,'2027-01-02 18:12:25','rcr f16xu8 f16 16,16,16 scale_b=1x32',1,4096,4096,1,'1x4096x4096x1');
INSERT INTO winners VALUES(10,10,'sm_90a','NVIDIA H100 80GB HBM3','hopper','{"repack_a":0,"repack_b":0,"swap":1,"consumers":2,"ping_pong":1,"tile_m":128,"tile_n":8,"tile_k_bytes":256,"swizzle_bytes":128,"cluster_m":1,"cluster_n":1,"blocks_per_sm":1,"reduce":0,"split_k":1,"stream_waves":0,"persistent":1,"defer_stores":0,"slab_buffers":2,"stages":6,"bands_are_columns":1,"band_tiles":44,"dependent_launch":1}',NULL,NULL,'measured',3,'default',25.0,'2027-01-02 18:12:26','rcr bf16 bf16 16,16,16 grouped',256,768,2048,128,'256x1024x2048x128');
INSERT INTO winners VALUES(11,11,'sm_90a','NVIDIA H100 80GB HBM3','hopper','{"repack_a":0,"repack_b":0,"swap":1,"consumers":1,"ping_pong":0,"tile_m":64,"tile_n":16,"tile_k_bytes":256,"swizzle_bytes":128,"cluster_m":2,"cluster_n":2,"blocks_per_sm":1,"reduce":0,"split_k":1,"stream_waves":0,"persistent":0,"defer_stores":0,"slab_buffers":4,"stages":11,"bands_are_columns":0,"band_tiles":2,"dependent_launch":1}',NULL,NULL,'measured',3,'default',27.5,'2027-01-02 18:12:26','rcr tf32 f32 16,16,16',300,200,1000,1,'512x256x1024x1');
INSERT INTO winners VALUES(12,12,'sm_90a','NVIDIA H100 80GB HBM3','hopper','{"repack_a":0,"repack_b":3,"swap":0,"consumers":1,"ping_pong":0,"tile_m":64,"tile_n":8,"tile_k_bytes":128,"swizzle_bytes":128,"cluster_m":1,"cluster_n":1,"blocks_per_sm":2,"reduce":0,"split_k":1,"stream_waves":0,"persistent":0,"defer_stores":0,"slab_buffers":4,"stages":11,"bands_are_columns":1,"band_tiles":25,"dependent_launch":1}','portable','{"repack_a":0,"repack_b":0,"swap":0,"tile_m":32,"tile_n":32,"warps_m":1,"warps_n":1,"tile_k_bytes":256,"swizzle_bytes":128,"stages":5,"reduce":0,"split_k":1,"bands_are_columns":1,"band_tiles":7,"dependent_launch":1}','estimated',3,'quick',NULL,'2027-01-02 18:12:27','rcr f32split f32 16,16,16',300,200,1000,1,'512x256x1024x1');
INSERT INTO winners VALUES(13,13,'sm_90a','NVIDIA H100 80GB HBM3','hopper','{"repack_a":0,"repack_b":0,"swap":0,"consumers":1,"ping_pong":0,"tile_m":64,"tile_n":32,"tile_k_bytes":128,"swizzle_bytes":128,"cluster_m":1,"cluster_n":1,"blocks_per_sm":2,"reduce":3,"split_k":66,"stream_waves":0,"persistent":0,"defer_stores":0,"slab_buffers":4,"stages":9,"bands_are_columns":0,"band_tiles":1,"dependent_launch":1}','hopper','{"repack_a":0,"repack_b":0,"swap":0,"consumers":1,"ping_pong":0,"tile_m":64,"tile_n":16,"tile_k_bytes":128,"swizzle_bytes":128,"cluster_m":1,"cluster_n":1,"blocks_per_sm":2,"reduce":0,"split_k":1,"stream_waves":0,"persistent":0,"defer_stores":0,"slab_buffers":4,"stages":11,"bands_are_columns":0,"band_tiles":1,"dependent_launch":1}','measured',3,'default',32.5,'2027-01-02 18:12:27','rrr f64 f64 16,16,16',64,64,16384,1,'64x64x16384x1');
INSERT INTO winners VALUES(14,14,'sm_90a','NVIDIA H100 80GB HBM3','portable','{"repack_a":0,"repack_b":0,"swap":0,"tile_m":32,"tile_n":32,"warps_m":1,"warps_n":1,"tile_k_bytes":128,"swizzle_bytes":128,"stages":2,"reduce":0,"split_k":1,"bands_are_columns":0,"band_tiles":4,"dependent_launch":1}',NULL,NULL,'measured',3,'default',35.0,'2027-01-02 18:12:27','rcr b1xor i32 16,16,16',128,128,1024,1,'128x128x1024x1');
INSERT INTO winners VALUES(15,15,'sm_90a','NVIDIA H100 80GB HBM3','skinny','{"repack_a":0,"repack_b":0,"swap":1,"tile_n":4,"tile_m":32,"tile_k_bytes":256,"warps":8,"stages":3,"reduce":0,"split_k":1,"blocks_per_sm":1,"prefetch_mib":16,"dependent_launch":2}',NULL,NULL,'measured',3,'default',37.5,'2027-01-02 18:12:27','rcr bf16 bf16 16,16,16',1,4096,4096,1,'1x4096x4096x1');
INSERT INTO winners VALUES(16,16,'sm_90a','NVIDIA H100 80GB HBM3','hopper','{"repack_a":0,"repack_b":0,"swap":0,"consumers":2,"ping_pong":0,"tile_m":256,"tile_n":64,"tile_k_bytes":128,"swizzle_bytes":128,"cluster_m":1,"cluster_n":2,"blocks_per_sm":1,"reduce":0,"split_k":1,"stream_waves":0,"persistent":1,"stage_operands":1,"defer_stores":0,"slab_buffers":4,"stages":4,"bands_are_columns":0,"band_tiles":8,"dependent_launch":1}',NULL,NULL,'estimated',3,'quick',NULL,'2027-01-02 18:12:28','rrr f64 f64 16,16,16 addend',2048,2048,256,1,'2048x2048x256x1');
INSERT INTO winners VALUES(17,17,'sm_90a','NVIDIA H100 80GB HBM3','hopper','{"repack_a":0,"repack_b":0,"swap":1,"consumers":2,"ping_pong":0,"tile_m":128,"tile_n":48,"tile_k_bytes":128,"swizzle_bytes":128,"cluster_m":1,"cluster_n":1,"blocks_per_sm":2,"reduce":0,"split_k":1,"stream_waves":0,"persistent":0,"stage_operands":1,"defer_stores":0,"slab_buffers":4,"stages":5,"bands_are_columns":1,"band_tiles":11,"dependent_launch":1}',NULL,NULL,'measured',3,'default',42.5,'2027-01-02 18:12:28','rcr bf16 bf16 16,16,16 epilogue=t0 = acc + x0:column:f32; store(x1:matrix:bf16, t0); gelu(t0) * x2:matrix:bf16',512,3072,768,1,'512x4096x1024x1');
INSERT INTO winners VALUES(18,18,'sm_90a','NVIDIA H100 80GB HBM3','hopper','{"repack_a":0,"repack_b":0,"swap":1,"consumers":2,"ping_pong":0,"tile_m":256,"tile_n":16,"tile_k_bytes":256,"swizzle_bytes":128,"cluster_m":1,"cluster_n":1,"blocks_per_sm":1,"reduce":0,"split_k":1,"stream_waves":0,"persistent":1,"defer_stores":0,"slab_buffers":2,"stages":10,"bands_are_columns":1,"band_tiles":32,"dependent_launch":1}',NULL,NULL,'measured',3,'default',45.0,'2027-01-02 18:12:29','rcr bf16xe2m1 bf16 16,16,16 activation=silu scale_b=1x32 gated grouped gathered',256,2880,2880,32,'256x4096x4096x32');
INSERT INTO winners VALUES(19,19,'sm_90a','NVIDIA H100 80GB HBM3','hopper','{"repack_a":0,"repack_b":0,"swap":1,"consumers":1,"ping_pong":0,"tile_m":64,"tile_n":32,"tile_k_bytes":1024,"swizzle_bytes":128,"cluster_m":1,"cluster_n":1,"blocks_per_sm":1,"reduce":0,"split_k":1,"stream_waves":0,"persistent":0,"defer_stores":0,"slab_buffers":4,"stages":4,"bands_are_columns":1,"band_tiles":2,"dependent_launch":1}',NULL,NULL,'measured',3,'default',47.5,'2027-01-02 18:12:29','rcr f16xe2m1 f16 16,16,16 scale_b=1x16',64,4096,4096,1,'64x4096x4096x1');
INSERT INTO winners VALUES(20,20,'sm_90a','NVIDIA H100 80GB HBM3','skinny','{"repack_a":0,"repack_b":0,"swap":1,"tile_n":8,"tile_m":32,"tile_k_bytes":256,"warps":8,"stages":3,"reduce":0,"split_k":1,"blocks_per_sm":1,"prefetch_mib":16,"dependent_launch":2}',NULL,NULL,'estimated',3,'quick',NULL,'2027-01-02 18:12:29','rcr bf16xe4m3 bf16 16,16,16 scale_b=channel',8,4096,4096,1,'8x4096x4096x1');
INSERT INTO winners VALUES(21,21,'sm_90a','NVIDIA H100 80GB HBM3','hopper','{"repack_a":0,"repack_b":0,"swap":1,"consumers":2,"ping_pong":0,"tile_m":128,"tile_n":128,"tile_k_bytes":128,"swizzle_bytes":128,"cluster_m":1,"cluster_n":1,"blocks_per_sm":1,"reduce":0,"split_k":1,"stream_waves":0,"persistent":0,"defer_stores":0,"slab_buffers":4,"stages":9,"bands_are_columns":1,"band_tiles":4,"dependent_launch":0}',NULL,NULL,'measured',3,'default',52.5,'2027-01-02 18:12:30','rcr e4m3xu4 bf16 16,16,16 scale_b=1x128',512,4096,4096,1,'512x4096x4096x1');
INSERT INTO winners VALUES(22,22,'sm_90a','NVIDIA H100 80GB HBM3','tiny','{"repack_a":0,"repack_b":0,"swap":0,"tensor_cores":0,"vector_lanes":4,"tile_m":4,"tile_n":4,"thread_tiles":1,"dependent_launch":1}',NULL,NULL,'measured',3,'default',55.0,'2027-01-02 18:12:30','rrr f32 f32 16,16,16 pointers',8,8,8,100000,'8x8x8x131072');
INSERT INTO winners VALUES(23,23,'sm_90a','NVIDIA H100 80GB HBM3','hopper','{"repack_a":0,"repack_b":0,"swap":0,"in_f64":1,"consumers":2,"ping_pong":0,"tile_m":128,"tile_n":32,"tile_k_bytes":128,"swizzle_bytes":128,"cluster_m":1,"cluster_n":1,"blocks_per_sm":1,"reduce":1,"split_k":5,"stream_waves":0,"persistent":0,"defer_stores":0,"slab_buffers":4,"stages":11,"bands_are_columns":0,"band_tiles":2,"dependent_launch":1}',NULL,NULL,'measured',3,'default',57.5,'2027-01-02 18:12:30','rrr cf32 cf32 16,16,16',200,300,1000,1,'256x512x1024x1');
INSERT INTO winners VALUES(24,24,'sm_90a','NVIDIA H100 80GB HBM3','hopper','{"repack_a":0,"repack_b":0,"swap":0,"consumers":2,"ping_pong":0,"tile_m":128,"tile_n":32,"tile_k_bytes":128,"swizzle_bytes":128,"cluster_m":1,"cluster_n":1,"blocks_per_sm":1,"reduce":1,"split_k":5,"stream_waves":0,"persistent":0,"defer_stores":0,"slab_buffers":4,"stages":11,"bands_are_columns":0,"band_tiles":2,"dependent_launch":1}',NULL,NULL,'estimated',3,'quick',NULL,'2027-01-02 18:12:30','rcr cf64 cf64 16,16,16',200,300,1000,1,'256x512x1024x1');
INSERT INTO winners VALUES(25,25,'sm_90a','NVIDIA H100 80GB HBM3','hopper','{"repack_a":0,"repack_b":0,"swap":0,"emulated":1,"consumers":2,"ping_pong":0,"tile_m":128,"tile_n":256,"tile_k_bytes":128,"swizzle_bytes":128,"cluster_m":2,"cluster_n":1,"blocks_per_sm":1,"reduce":0,"split_k":1,"stream_waves":0,"persistent":1,"defer_stores":0,"slab_buffers":2,"stages":4,"bands_are_columns":0,"band_tiles":8,"dependent_launch":0}','hopper','{"repack_a":0,"repack_b":0,"swap":1,"consumers":2,"ping_pong":0,"tile_m":128,"tile_n":128,"tile_k_bytes":256,"swizzle_bytes":128,"cluster_m":1,"cluster_n":2,"blocks_per_sm":1,"reduce":0,"split_k":1,"stream_waves":0,"persistent":1,"defer_stores":0,"slab_buffers":2,"stages":3,"bands_are_columns":0,"band_tiles":12,"dependent_launch":0}','measured',3,'default',62.5,'2027-01-02 18:12:31','rrr f64split f64 16,16,16',4096,4096,4096,1,'4096x4096x4096x1');
INSERT INTO winners VALUES(26,1,'sm_80','NVIDIA A100-SXM4-80GB','portable','{"repack_a":0,"repack_b":0,"swap":0,"k_in_order":1,"tile_m":16,"tile_n":64,"warps_m":1,"warps_n":2,"tile_k_bytes":128,"swizzle_bytes":128,"stages":5,"reduce":0,"split_k":1,"bands_are_columns":0,"band_tiles":1,"dependent_launch":0}',NULL,NULL,'measured',3,'default',65.0,'2027-01-02 18:12:32','rcr bf16 bf16 16,16,16',16,6144,4096,1,'16x8192x4096x1');
CREATE TABLE candidates (
    winner_id   INTEGER NOT NULL REFERENCES winners,
    position    INTEGER NOT NULL, -- in the order of entering, from 0
    family      TEXT NOT NULL,
    params      TEXT NOT NULL,
    estimate_us REAL,             -- by the cost model
    time_us     REAL,             -- NULL if it was not timed
    rounds      INTEGER NOT NULL, -- of the race that it lasted
    dropped     TEXT,             -- why it could not race; NULL if it did
    registers   INTEGER,          -- of its kernel, for each thread
    PRIMARY KEY (winner_id, position)
) WITHOUT ROWID;
INSERT INTO candidates VALUES(1,0,'skinny','{"repack_a":0,"repack_b":0,"swap":1,"tile_n":16,"tile_m":16,"tile_k_bytes":256,"warps":4,"stages":2,"reduce":0,"split_k":1,"blocks_per_sm":3,"prefetch_mib":16,"dependent_launch":2}',3.0,2.5,9,NULL,96);
INSERT INTO candidates VALUES(1,1,'portable','{"repack_a":0,"repack_b":0,"swap":0,"k_in_order":1,"tile_m":16,"tile_n":64,"warps_m":1,"warps_n":2,"tile_k_bytes":128,"swizzle_bytes":128,"stages":5,"reduce":0,"split_k":1,"bands_are_columns":0,"band_tiles":1,"dependent_launch":0}',4.0,NULL,0,'spills',255);
CREATE TABLE missed (
    problem_id INTEGER NOT NULL REFERENCES problems,
    arch       TEXT NOT NULL,
    device     TEXT NOT NULL,
    missed_at  TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP, -- first, in UTC
    PRIMARY KEY (problem_id, arch, device)
) WITHOUT ROWID;
INSERT INTO missed VALUES(1,'sm_89','NVIDIA L40S','2027-01-02 18:12:32');
INSERT INTO missed VALUES(2,'sm_89','NVIDIA L40S','2027-01-02 18:12:32');
INSERT INTO missed VALUES(3,'sm_89','NVIDIA L40S','2027-01-02 18:12:32');
INSERT INTO missed VALUES(4,'sm_89','NVIDIA L40S','2027-01-02 18:12:32');
INSERT INTO missed VALUES(5,'sm_89','NVIDIA L40S','2027-01-02 18:12:32');
INSERT INTO missed VALUES(6,'sm_89','NVIDIA L40S','2027-01-02 18:12:32');
INSERT INTO missed VALUES(7,'sm_89','NVIDIA L40S','2027-01-02 18:12:32');
INSERT INTO missed VALUES(8,'sm_89','NVIDIA L40S','2027-01-02 18:12:32');
INSERT INTO missed VALUES(9,'sm_89','NVIDIA L40S','2027-01-02 18:12:32');
INSERT INTO missed VALUES(10,'sm_89','NVIDIA L40S','2027-01-02 18:12:32');
INSERT INTO missed VALUES(11,'sm_89','NVIDIA L40S','2027-01-02 18:12:32');
INSERT INTO missed VALUES(12,'sm_89','NVIDIA L40S','2027-01-02 18:12:32');
INSERT INTO missed VALUES(13,'sm_89','NVIDIA L40S','2027-01-02 18:12:32');
INSERT INTO missed VALUES(14,'sm_89','NVIDIA L40S','2027-01-02 18:12:32');
INSERT INTO missed VALUES(15,'sm_89','NVIDIA L40S','2027-01-02 18:12:32');
INSERT INTO missed VALUES(16,'sm_89','NVIDIA L40S','2027-01-02 18:12:32');
INSERT INTO missed VALUES(17,'sm_89','NVIDIA L40S','2027-01-02 18:12:32');
INSERT INTO missed VALUES(18,'sm_89','NVIDIA L40S','2027-01-02 18:12:32');
INSERT INTO missed VALUES(19,'sm_89','NVIDIA L40S','2027-01-02 18:12:32');
INSERT INTO missed VALUES(20,'sm_89','NVIDIA L40S','2027-01-02 18:12:32');
INSERT INTO missed VALUES(21,'sm_89','NVIDIA L40S','2027-01-02 18:12:32');
INSERT INTO missed VALUES(22,'sm_89','NVIDIA L40S','2027-01-02 18:12:32');
INSERT INTO missed VALUES(23,'sm_89','NVIDIA L40S','2027-01-02 18:12:32');
INSERT INTO missed VALUES(24,'sm_89','NVIDIA L40S','2027-01-02 18:12:32');
INSERT INTO missed VALUES(25,'sm_89','NVIDIA L40S','2027-01-02 18:12:32');
CREATE TABLE kernels (
    id          INTEGER PRIMARY KEY,
    recipe      TEXT NOT NULL,    -- a source file and its defines
    arch        TEXT NOT NULL,
    source_hash TEXT NOT NULL,    -- of that file and all that it includes
    compiler    TEXT NOT NULL,    -- as in NVRTC 13.0
    registers   INTEGER NOT NULL, -- for each thread
    spill_bytes INTEGER NOT NULL, -- of local memory for each thread
    serialised  INTEGER NOT NULL, -- 1 if the assembler made wgmma instructions wait for each other
    checksum    TEXT NOT NULL,    -- XXH3, 64 bits, of the cubin
    cubin       BLOB NOT NULL,
    UNIQUE (recipe, arch, source_hash)
);
INSERT INTO kernels VALUES(1,'finish.cu ACCUMULATOR_TYPE=3 D_ROW_MAJOR=1 D_ALIGN_BYTES=16 GATED=0 GROUPED=0 READ_MATRICES=8 WRITTEN_MATRICES=4 GRAPH_NODES=935,37,16392,1063,423,4260235,40,4277009,114985 GRAPH_OPERANDS=33282,33282,0,0,0,643,643 GRAPH_LITERALS=0','sm_90a','released','NVRTC 12.4',64,0,0,'3777ceaa352be0e5',X'637562696e');
CREATE INDEX winners_along_m ON winners (arch, kind, key_n, key_k, key_batch, key_m);
CREATE INDEX winners_along_n ON winners (arch, kind, key_m, key_k, key_batch, key_n);
CREATE INDEX winners_along_k ON winners (arch, kind, key_m, key_n, key_batch, key_k);
CREATE INDEX winners_along_batch ON winners (arch, kind, key_m, key_n, key_k, key_batch);
CREATE INDEX winners_in_cell ON winners (arch, kind, cell);
CREATE TRIGGER forget_candidates AFTER DELETE ON winners BEGIN
    DELETE FROM candidates WHERE winner_id = old.id;
END;
CREATE TRIGGER forget_misses AFTER INSERT ON winners BEGIN
    DELETE FROM missed WHERE problem_id = new.problem_id AND arch = new.arch;
END;
CREATE VIEW shapes AS
SELECT id, m, n, k, batch, layout, type, out, align_a, align_b, align_d, bias, bias_type,
       activation, c_type, scale_a, scale_b, device_factors, gated, grouped, reproducible,
       instr(key, ' addend') > 0 AS addend,
       CASE WHEN instr(key, ' ' || layout || ' ') THEN program
            ELSE replace(replace(replace(program, ':row', ':ROW'), ':column', ':row'), ':ROW', ':column')
       END AS epilogue,
       instr(key, ' gathered') > 0 AS gathered,
       instr(key, ' pointers') > 0 AS pointers
FROM (SELECT *, substr(key, nullif(instr(key, ' epilogue='), 0) + length(' epilogue=')) AS program FROM problems);
CREATE VIEW choices AS
SELECT device, arch, m, n, k, batch, layout, type, out, align_a, align_b, align_d, bias, bias_type,
       activation, c_type, scale_a, scale_b, device_factors, gated, grouped, reproducible,
       family, params, state, round(time_us, 3) AS time_us,
       round(2e-6 * m * n * k * (1 + gated + 3 * (type LIKE 'cf%')) * (CASE WHEN grouped THEN 1 ELSE batch END) / time_us, 3)
           AS tflops,
       fallback_family, fallback_params, effort, search_version, stored_at, addend, epilogue, gathered, pointers
FROM winners JOIN shapes ON shapes.id = problem_id;
CREATE VIEW trials AS
SELECT device, arch, m, n, k, batch, layout, type, out, align_a, align_b, align_d, bias, bias_type,
       activation, c_type, scale_a, scale_b, device_factors, gated, grouped, reproducible,
       c.family, c.params, c.family = w.family AND c.params = w.params AS won,
       round(estimate_us, 3) AS estimate_us, round(c.time_us, 3) AS time_us,
       round(2e-6 * m * n * k * (1 + gated + 3 * (type LIKE 'cf%')) * (CASE WHEN grouped THEN 1 ELSE batch END) / c.time_us, 3)
           AS tflops,
       rounds, dropped, registers, addend, epilogue, gathered, pointers
FROM candidates c JOIN winners w ON w.id = winner_id JOIN shapes ON shapes.id = problem_id;
CREATE VIEW misses AS
SELECT device, arch, m, n, k, batch, layout, type, out, align_a, align_b, align_d, bias, bias_type,
       activation, c_type, scale_a, scale_b, device_factors, gated, grouped, reproducible,
       missed_at, addend, epilogue, gathered, pointers
FROM missed JOIN shapes ON shapes.id = problem_id;
COMMIT;
PRAGMA application_id = 1246184781;
PRAGMA user_version = 1;
