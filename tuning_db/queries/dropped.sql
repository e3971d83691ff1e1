-- Why candidates could not race. One that computed wrongly is a fault in jitgemm: please report it.
SELECT family, dropped, count(*) AS candidates
FROM trials
WHERE dropped NOT NULL
GROUP BY 1, 2
ORDER BY candidates DESC;
