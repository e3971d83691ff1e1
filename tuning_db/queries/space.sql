-- The space that cubins take, by source file. jitgemm prune removes those that no choice needs.
SELECT arch, substr(recipe, 1, instr(recipe, '.cu') + 2) AS source, compiler, count(*) AS cubins,
       sum(length(cubin)) AS bytes, max(registers) AS most_registers
FROM kernels
GROUP BY 1, 2, 3
ORDER BY bytes DESC;
