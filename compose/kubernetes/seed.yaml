# Holds one archive of the warm cache. MIOpen never opens a file here, so NFS is safe.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: voicebox-seed
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 1Gi
