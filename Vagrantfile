# `vagrant up`, then `vagrant ssh -c "mrclab demo"`. docs/install.md has the settings.
require "digest"

# Ubuntu 22.04 on x86-64 is where p4lang's packages of BMv2 and p4c are known to work.
# The box comes from its publisher, as the public box registry is closing.
PUBLISHED_BOX = "https://cloud-images.ubuntu.com/jammy/current/jammy-server-cloudimg-amd64-vagrant.box"

def setting(name, default)
  ENV.fetch(name, "").empty? ? default : ENV[name]
end

def count(name, default)
  value = setting(name, default.to_s)
  abort "#{name} is #{value.inspect}; set it to a whole number, like #{default}" unless value.match?(/\A[1-9]\d*\z/)
  value.to_i
end

box_url = setting("MRCLAB_BOX_URL", PUBLISHED_BOX)
cpus = count("MRCLAB_VM_CPUS", 2)
memory = count("MRCLAB_VM_MEMORY", 4096)

Vagrant.configure("2") do |config|
  # Vagrant caches a box by its name, so another address needs another name.
  config.vm.box = "mrclab-#{Digest::SHA256.hexdigest(box_url)[0, 8]}"
  config.vm.box_url = box_url
  config.vm.box_check_update = false
  config.vm.hostname = "mrclab"

  %w[virtualbox libvirt parallels].each do |name|
    config.vm.provider name do |provider|
      provider.cpus = cpus
      provider.memory = memory
    end
  end

  # Through bash, since a checkout that came through Windows has no execute bits.
  config.vm.provision "shell", privileged: false, inline: "sudo bash /vagrant/provision"
  config.vm.post_up_message = 'Try: vagrant ssh -c "mrclab demo"'
end
